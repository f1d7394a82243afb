package topology

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Addr is where a node serves clients.
type Addr struct {
	Host string
	Port int
}

func (a Addr) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Known is false for the placeholder that servers print when they have lost a node's address.
func (a Addr) Known() bool { return a.Host != "" && a.Port != 0 }

// Compare orders addresses as a person would: 10.0.0.9 before 10.0.0.10.
func (a Addr) Compare(b Addr) int {
	ipA, _ := netip.ParseAddr(a.Host)
	ipB, _ := netip.ParseAddr(b.Host)
	return cmp.Or(ipA.Compare(ipB), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
}

// MarshalText writes host:port.
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *Addr) UnmarshalText(text []byte) (err error) {
	*a, _, err = splitAddr(string(text))
	return err
}

var hostName = regexp.MustCompile(`^[\w.-]{0,253}$`)

// splitAddr reads host:port[@bus]. Servers print IPv6 without brackets, so the last colon counts.
func splitAddr(s string) (addr Addr, bus int, err error) {
	s, busText, hasBus := strings.Cut(s, "@")
	if hasBus {
		if bus, err = parsePort(busText); err != nil {
			return Addr{}, 0, err
		}
	}
	colon := strings.LastIndexByte(s, ':')
	if colon < 0 {
		return Addr{}, 0, errors.New("it has no port")
	}
	if addr.Port, err = parsePort(s[colon+1:]); err != nil {
		return Addr{}, 0, err
	}
	addr.Host = s[:colon]
	if strings.HasPrefix(addr.Host, "[") && strings.HasSuffix(addr.Host, "]") {
		addr.Host = addr.Host[1 : len(addr.Host)-1]
	}
	if ip, err := netip.ParseAddr(addr.Host); err == nil && hostName.MatchString(ip.Zone()) {
		addr.Host = ip.String()
	} else if !hostName.MatchString(addr.Host) {
		return Addr{}, 0, errors.New("its host is neither a name nor an IP address")
	}
	return addr, bus, nil
}

func parsePort(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0, errors.New("its port is not a number up to 65535")
	}
	return int(n), nil
}

// Seed is an address as an operator gives it. A URL may carry credentials and ask for TLS.
type Seed struct {
	Addr           Addr
	User, Password string
	TLS            bool
}

// ParseSeeds reads addresses or URLs joined by commas.
func ParseSeeds(s string) ([]Seed, error) {
	var seeds []Seed
	for _, part := range splitSeeds(s) {
		seed, err := ParseSeed(part)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, seed)
	}
	return seeds, nil
}

var seedPattern = regexp.MustCompile(`\w+://[^/]*@[^,]*|[^,]+`)

// splitSeeds keeps a comma inside a URL's password from splitting it.
func splitSeeds(s string) []string {
	if parts := seedPattern.FindAllString(s, -1); len(parts) > 0 {
		return parts
	}
	return []string{s}
}

// ParseSeed reads one address or URL. Its errors never repeat a password.
func ParseSeed(s string) (Seed, error) {
	s = strings.TrimSpace(s)
	if strings.Contains(s, "://") {
		return parseURL(s)
	}
	addr, _, err := splitAddr(s)
	if err == nil && !addr.Known() {
		err = errors.New("it needs both a host and a port")
	}
	switch {
	case err == nil:
		return Seed{Addr: addr}, nil
	case strings.Contains(s, "@"):
		return Seed{}, fmt.Errorf("an address with @ is not host:port@bus: %w", err)
	default:
		return Seed{}, fmt.Errorf("%.80q is not an address: %w", s, err)
	}
}

func parseURL(s string) (Seed, error) {
	u, err := url.Parse(s)
	if err != nil {
		return Seed{}, errors.New("a URL is malformed; percent-encode special characters in its password")
	}
	var seed Seed
	switch u.Scheme {
	case "redis", "valkey":
	case "rediss", "valkeys":
		seed.TLS = true
	default:
		return Seed{}, errors.New("a URL must start with redis://, rediss://, valkey:// or valkeys://")
	}
	if u.RawQuery != "" || u.Fragment != "" || (u.Path != "" && u.Path != "/" && u.Path != "/0") {
		return Seed{}, errors.New("a URL takes no database or options; percent-encode special characters in its password")
	}
	if password, ok := u.User.Password(); ok {
		seed.User, seed.Password = u.User.Username(), password
	} else {
		seed.Password = u.User.Username() // as redis-cli reads secret@host
	}
	seed.Addr, _, err = splitAddr(u.Hostname() + ":" + cmp.Or(u.Port(), "6379"))
	if err != nil || !seed.Addr.Known() {
		return Seed{}, errors.New("a URL has no usable host and port")
	}
	return seed, nil
}
