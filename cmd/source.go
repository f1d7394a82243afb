package cmd

import (
	"cmp"
	"strings"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// sourceFlags is how to reach a server outside the cluster.
type sourceFlags struct {
	from, user, pass string
	askPass          bool
}

// connectToSource shares the cluster's certificates, but never its credentials. A bare address uses
// TLS if the cluster does, as in redis-cli.
func (a *app) connectToSource(o node.Options, f sourceFlags) (*node.Conn, error) {
	seed, err := topology.ParseSeed(f.from)
	if err != nil {
		return nil, usagef("--from: %w", err).Next("write it as host:port or redis://host:port")
	}
	o.User, o.Password, o.ClientName, o.SeedHosts = cmp.Or(f.user, seed.User), cmp.Or(f.pass, seed.Password), "", nil
	if f.askPass {
		if o.Password, err = a.ui.AskSecret(a.command.Context(), "Password of the source:"); err != nil {
			return nil, usagef("--from-askpass: %w", err).Next("use --from-pass")
		}
	}
	if seed.TLS && o.TLS == nil {
		o.TLS, err = a.connection.tls.Load()
	} else if !seed.TLS && strings.Contains(f.from, "://") {
		o.TLS = nil
	}
	return a.newPool(o).At(seed.Addr, ""), err
}
