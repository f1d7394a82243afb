package cmd

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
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

// examine reads nodes that need not be in a cluster, under the lease if the run takes one.
func (a *app) examine(ctx context.Context, cluster *discover.Cluster, addrs []topology.Addr) ([]*topology.Node, error) {
	if cluster.ClientName != "" {
		nodes, err := cluster.Examine(ctx, addrs, discover.Views)
		if err == nil {
			err = cluster.Lease(ctx, nodes)
		}
		if err != nil {
			return nil, err
		}
	}
	nodes, err := cluster.Examine(ctx, addrs, discover.Full)
	for _, n := range nodes {
		if !n.Allowed(topology.CheckVitals) {
			return nil, failure.Refused.Errorf("%s does not let this user see whether it is empty", n).Next("allow the user INFO")
		}
	}
	return nodes, err
}
