package topology

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Mapping says where ctl dials an announced address. A side with port 0 is a whole host.
type Mapping struct{ Announced, Dialled Addr }

// AddrMap is the mappings of --map.
type AddrMap []Mapping

// ParseAddrMap reads entries of the form ANNOUNCED=DIALLED.
func ParseAddrMap(entries []string) (AddrMap, error) {
	var all AddrMap
	for _, entry := range entries {
		left, right, _ := strings.Cut(entry, "=")
		announced, errLeft := parseHostOrAddr(left)
		dialled, errRight := parseHostOrAddr(right)
		if errLeft != nil || errRight != nil {
			return nil, fmt.Errorf("%.80q is not ANNOUNCED=DIALLED", entry)
		}
		if slices.ContainsFunc(all, func(m Mapping) bool { return m.Announced == announced && m.Dialled != dialled }) {
			return nil, fmt.Errorf("%s is mapped to two places", left)
		}
		all = append(all, Mapping{announced, dialled})
	}
	return all, nil
}

func parseHostOrAddr(s string) (Addr, error) {
	s = strings.TrimSpace(s)
	_, notIP := netip.ParseAddr(s)
	isHost := notIP == nil || !strings.Contains(s, ":") || strings.HasSuffix(s, "]")
	if isHost {
		s += ":0"
	}
	addr, _, err := splitAddr(s)
	if err == nil && (addr.Host == "" || (!isHost && addr.Port == 0)) {
		err = errors.New("it is incomplete")
	}
	return addr, err
}
