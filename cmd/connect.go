package cmd

import (
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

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

// dial prepares connections to the seeds.
func (a *app) dial(seeds []topology.Seed, purpose access) (*discover.Cluster, error) {
	o, err := a.nodeOptions(a.command.Context(), slices.Concat(seeds, a.otherSeeds))
	if err != nil {
		return nil, err
	}
	o.NextPassword, o.Caches = a.nextPassword, a.caches
	if a.cache {
		o.Caches = topology.AllCaches
	}
	if purpose == toChange && !a.simulate {
		o.ClientName = discover.LeaseName(strings.Join(verbOf(a.command), "-"))
	}
	addrs := make([]topology.Addr, len(seeds))
	for i, seed := range seeds {
		addrs[i] = seed.Addr
	}
	a.ui.EnteredAt(addrs[0])
	a.ui.SuggestWith(a.suggester(a.connectionWords(addrs, o)))
	return discover.New(a.newPool(o), addrs), nil
}
