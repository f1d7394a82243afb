package cmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// sourceFlags is how to reach a server or a cluster other than the one at ADDR.
type sourceFlags struct {
	flag                       string // the one that gives the address
	addr, user, pass, passFile string
	askPass                    bool
}

// sourceFlags declares --PREFIX and the flags for its credentials.
func (a *app) sourceFlags(command *cobra.Command, prefix string, f *sourceFlags) {
	flags := command.Flags()
	f.flag = "--" + prefix
	flags.StringVar(&f.addr, prefix, "", "the `SOURCE`: a server or any member of a cluster, as host:port or a URL")
	flags.StringVar(&f.user, prefix+"-user", "", "the source's ACL user `NAME`")
	flags.StringVar(&f.pass, prefix+"-pass", "", "the source's `PASSWORD`")
	flags.StringVar(&f.passFile, prefix+"-pass-file", "", "read the source's password from `FILE`")
	flags.BoolVar(&f.askPass, prefix+"-askpass", false, "ask for the source's password")
}

func (a *app) requireSource(f sourceFlags) error {
	if f.addr == "" {
		return usagef("%s needs %s", a.command.Name(), f.flag).Next("give the other server or cluster, as in %s HOST:PORT", f.flag)
	}
	return nil
}

// openSource shares the cluster's certificates, but never its credentials. A bare address uses
// TLS if the cluster does, as in redis-cli.
func (a *app) openSource(s *operation.Session, f sourceFlags) (*discover.Cluster, topology.Addr, error) {
	seed, err := topology.ParseSeed(f.addr)
	if err != nil {
		return nil, seed.Addr, usagef("%s: %w", f.flag, err).Next("write it as host:port or redis://host:port")
	}
	o := s.Cluster.ForAnotherCluster()
	o.User, o.Password, o.SeedHosts = cmp.Or(f.user, seed.User), cmp.Or(f.pass, seed.Password), []string{seed.Addr.Host}
	if f.passFile != "" {
		if o.Password, err = a.readPassword(f.flag+"-pass-file", f.passFile); err != nil {
			return nil, seed.Addr, err
		}
	} else if f.askPass {
		if o.Password, err = a.ui.AskSecret(a.command.Context(), "Password of the source:"); err != nil {
			return nil, seed.Addr, usagef("%s-askpass: %w", f.flag, err).Next("use %s-pass-file", f.flag)
		}
	}
	if seed.TLS && o.TLS == nil {
		o.TLS, err = a.connection.tls.Load()
	} else if !seed.TLS && strings.Contains(f.addr, "://") {
		o.TLS = nil
	}
	return discover.New(a.newPool(o), []topology.Addr{seed.Addr}), seed.Addr, err
}
