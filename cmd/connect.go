package cmd

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

type connectionFlags struct {
	user, pass, passFile string
	askPass, useTLS      bool
	tls                  node.TLSFiles
	timeout              time.Duration
	network              string
	url                  topology.Seed // redis-cli's -u
}

func (c *connectionFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.user, "user", "", "ACL user `NAME`")
	flags.StringVarP(&c.pass, "pass", "a", "", "the `PASSWORD`; $REDISCLI_AUTH keeps it out of ps")
	flags.StringVar(&c.passFile, "pass-file", "", "read the password from `FILE`")
	flags.BoolVar(&c.askPass, "askpass", false, "ask for the password")
	flags.BoolVar(&c.useTLS, "tls", false, "connect with TLS")
	flags.StringVar(&c.tls.CACert, "cacert", "", "trust the authorities in `FILE`")
	flags.StringVar(&c.tls.CACertDir, "cacertdir", "", "trust the authorities in `DIR`")
	flags.StringVar(&c.tls.Cert, "cert", "", "client certificate `FILE`")
	flags.StringVar(&c.tls.Key, "key", "", "client key `FILE`")
	flags.StringVar(&c.tls.SNI, "sni", "", "the `NAME` to ask for and accept in certificates")
	flags.BoolVar(&c.tls.Insecure, "insecure", false, "accept any server certificate")
	durationFlag(flags, &c.timeout, "connect-timeout", 3*time.Second, time.Second, "wait this long for a node's first reply")
}

// nodeOptions gathers credentials from flags, then URLs, then the environment.
func (a *app) nodeOptions(ctx context.Context, seeds []topology.Seed) (node.Options, error) {
	c := a.connection
	o := node.Options{User: c.user, Password: c.pass, ConnectTimeout: c.timeout, Network: c.network, Dial: a.env.Dial}
	if c.timeout <= 0 {
		return o, usagef("--connect-timeout must be more than 0").Next("give a duration such as 3s")
	}
	var err error
	if c.passFile != "" {
		const mostPasswordBytes = 64 << 10
		content, err := a.readFile(c.passFile, mostPasswordBytes)
		if o.Password = strings.TrimRight(content, "\r\n"); err == nil && (o.Password == "" || strings.Contains(o.Password, "\n")) {
			err = errors.New("it does not hold exactly one line")
		}
		if err != nil {
			return o, usagef("--pass-file %s: %w", c.passFile, err).Next("give a file that holds only the password")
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
	o.Password = cmp.Or(o.Password, a.env.Getenv("VALKEYCLI_AUTH"), a.env.Getenv("REDISCLI_AUTH"))
	if useTLS {
		if o.TLS, err = c.tls.Load(); err != nil {
			return o, usagef("%w", err).Next("give PEM files")
		}
	}
	return o, nil
}

func (a *app) newPool(o node.Options) *node.Pool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pools = append(a.pools, node.NewPool(o))
	return a.pools[len(a.pools)-1]
}

func (a *app) closePools() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, pool := range a.pools {
		pool.Close()
	}
	a.pools = nil
}

// access is whether a command may change the cluster, and so takes the lease.
type access bool

const (
	toRead   access = false
	toChange access = true
)

// dial prepares connections to the seeds. others are further nodes whose URLs may carry credentials.
func (a *app) dial(ctx context.Context, seeds []topology.Seed, purpose access, others ...topology.Seed) (*discover.Cluster, error) {
	o, err := a.nodeOptions(ctx, slices.Concat(seeds, others))
	if err != nil {
		return nil, err
	}
	if purpose == toChange && !a.simulate {
		o.ClientName = discover.LeaseName(a.command.Name())
	}
	addrs := make([]topology.Addr, len(seeds))
	for i, seed := range seeds {
		addrs[i] = seed.Addr
	}
	a.ui.SuggestWith(a.connectionWords(addrs, o))
	return discover.New(a.newPool(o), addrs), nil
}

// connect opens the cluster at addr, and takes the lease if the command will change it.
func (a *app) connect(ctx context.Context, addr string, purpose access, others ...topology.Seed) (*discover.Cluster, error) {
	seeds, err := parseSeeds(addr)
	if err != nil {
		return nil, err
	}
	cluster, err := a.dial(ctx, seeds, purpose, others...)
	if err != nil || cluster.ClientName == "" {
		return cluster, err
	}
	snap, err := cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Lease(ctx, snap.Live())
}

// observe connects and takes one snapshot, with zones applied.
func (a *app) observe(ctx context.Context, addr string, purpose access, depth discover.Depth) (*discover.Cluster, *topology.Snapshot, error) {
	cluster, err := a.connect(ctx, addr, purpose)
	if err != nil {
		return nil, nil, err
	}
	snap, err := cluster.Snapshot(ctx, depth)
	if err != nil {
		return nil, nil, err
	}
	return cluster, snap, a.zones.Apply(snap)
}

func parseSeeds(addr string) ([]topology.Seed, error) {
	seeds, err := topology.ParseSeeds(addr)
	if err != nil {
		return nil, usagef("%w", err).Next("write it as host:port, [v6]:port or redis://host:port")
	}
	return seeds, nil
}

// address takes ADDR off the front of args, which must leave exactly rest of them.
func (a *app) address(args []string, rest int) (addr string, remaining []string, err error) {
	switch extra := len(args) - rest; {
	case a.topology != "" && extra == 0:
		return "", args, nil
	case a.topology != "":
		return "", nil, usagef("--topology takes the place of the address").Next("give one or the other")
	case extra == 1:
		return args[0], args[1:], nil
	case extra == 2 && rest == 0 && strings.Trim(args[1], "0123456789") == "":
		return args[0] + ":" + args[1], nil, nil
	case extra == 0 && a.env.Getenv("CTL_ADDR") != "":
		return a.env.Getenv("CTL_ADDR"), args, nil
	case extra == 0 && rest == 0:
		return "", nil, usagef("the cluster's address is missing").Next("give any member as host:port, or set CTL_ADDR")
	}
	return "", nil, usagef("%s takes %s, but got %s", a.command.Name(), strings.TrimPrefix(a.command.Use, a.command.Name()+" "), text.Count(len(args), "argument")).
		Next("%s --help", a.command.CommandPath())
}

// listing reads the file of --topology.
func (a *app) listing() (*topology.Snapshot, error) {
	content, err := a.readFile(a.topology, topology.MaxListingBytes)
	var view *topology.View
	if err == nil {
		view, err = topology.ParseView(content)
	}
	if err != nil {
		return nil, usagef("--topology %s: %w", a.topology, err).Next("give one node's CLUSTER NODES output, or its nodes.conf, with each line whole")
	}
	snap := topology.FromListing(view)
	return snap, a.zones.Apply(snap)
}
