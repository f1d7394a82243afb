package addnode

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

// Run returns once every member knows the node and it is ready for slots, or in sync.
func Run(ctx context.Context, a admin.Admin, before *topology.Snapshot, n *topology.Node, o Options, steps []plan.Step) error {
	a.Cluster.Admit(n)
	if err := a.Run(ctx, steps); err != nil {
		return err
	}
	if o.Replica {
		if err := a.AwaitSync(ctx, n.ID); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(before.Nodes, func(m *topology.Node) bool { return m.StateOK }) {
		return nil // a node can join a cluster that is down, but cannot serve in it
	}
	return a.Agree(ctx, topology.Among(n.ID), func(snap *topology.Snapshot) error { return admin.Serving(snap, n.ID) })
}
