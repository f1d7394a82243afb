package cmd

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

type connectionFlags struct {
	user, pass, passFile string
	askPass, useTLS      bool
	tls                  node.TLSFiles
	timeout              time.Duration
	proxy                string
	mappings             []string
	network              string
	url                  topology.Seed // redis-cli's -u
}

func (c *connectionFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.user, "user", "", "log in as the ACL user `NAME`")
	flags.StringVarP(&c.pass, "pass", "a", "", "log in with `PASSWORD`, which other users of this machine can see in ps")
	flags.StringVar(&c.passFile, "pass-file", "", "read the password from `FILE`")
	flags.BoolVar(&c.askPass, "askpass", false, "ask for the password")
	flags.BoolVar(&c.useTLS, "tls", false, "connect with TLS")
	flags.StringVar(&c.tls.CACert, "cacert", "", "trust the CA certificates in `FILE`")
	flags.StringVar(&c.tls.CACertDir, "cacertdir", "", "trust the CA certificates in `DIR`")
	flags.StringVar(&c.tls.Cert, "cert", "", "present the client certificate in `FILE`")
	flags.StringVar(&c.tls.Key, "key", "", "read that certificate's private key from `FILE`")
	flags.StringVar(&c.tls.SNI, "sni", "", "expect this `NAME` in the servers' certificates")
	flags.BoolVar(&c.tls.Insecure, "insecure", false, "accept any server certificate")
	flags.StringVar(&c.proxy, "proxy", "", "connect through the SOCKS5 proxy at `URL`, as socks5://HOST:PORT")
	flags.StringArrayVar(&c.mappings, "map", nil, "reach a host or host:port that a node announces at another address, as `ANNOUNCED=DIALLED`; repeatable")
	durationFlag(flags, &c.timeout, "connect-timeout", 3*time.Second, time.Second, "wait this long for a node's first reply")
}

// nodeOptions gathers credentials from flags, then URLs, then the environment.
func (a *app) nodeOptions(ctx context.Context, seeds []topology.Seed) (node.Options, error) {
	c := a.connection
	o := node.Options{User: c.user, Password: c.pass, ConnectTimeout: c.timeout, Network: c.network, Dial: a.env.Dial}
	var err error
	if o.Map, err = topology.ParseAddrMap(c.mappings); err != nil {
		return o, usagef("--map: %w", err).Next("write each side as a host or host:port, as in 10.0.0.1:6379=127.0.0.1:7001")
	}
	if c.proxy != "" {
		if o.Proxy, err = node.ParseProxy(c.proxy); err != nil {
			return o, usagef("--proxy: %w", err).Next("write it as socks5://HOST:PORT, and percent-encode special characters in a password")
		}
	}
	if c.passFile != "" {
		if o.Password, err = a.readPassword("--pass-file", c.passFile); err != nil {
			return o, err
		}
	} else if c.askPass {
		if o.Password, err = a.ui.AskSecret(ctx, "Password:"); err != nil {
			return o, usagef("--askpass: %w", err).Next("use --pass-file or REDISCLI_AUTH")
		}
	}
	useTLS := c.useTLS || c.tls != node.TLSFiles{}
	for _, seed := range append([]topology.Seed{c.url}, seeds...) {
		o.User, o.Password, useTLS = cmp.Or(o.User, seed.User), cmp.Or(o.Password, seed.Password), useTLS || seed.TLS
		if _, err := netip.ParseAddr(seed.Addr.Host); err != nil {
			o.SeedHosts = append(o.SeedHosts, seed.Addr.Host)
		}
	}
	o.Password = cmp.Or(o.Password, a.passwordFromEnv())
	if useTLS {
		if o.TLS, err = c.tls.Load(); err != nil {
			return o, usagef("%w", err).Next("give PEM files")
		}
	}
	return o, nil
}

func (a *app) passwordFromEnv() string {
	return cmp.Or(a.env.Getenv("VALKEYCLI_AUTH"), a.env.Getenv("REDISCLI_AUTH"))
}

func (a *app) readPassword(flag, path string) (string, error) {
	const mostPasswordBytes = 64 << 10
	content, err := a.readFile(path, mostPasswordBytes)
	password := strings.TrimRight(content, "\r\n")
	if err == nil && (password == "" || strings.Contains(password, "\n")) {
		err = errors.New("it does not hold exactly one line")
	}
	if err != nil {
		return "", usagef("%s %s: %w", flag, path, err).Next("give a file that holds only the password")
	}
	return password, nil
}
