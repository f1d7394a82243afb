package create

import (
	"cmp"
	"context"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
)

// Action forms a cluster.
type Action struct {
	operation.Steps
	Formation Formation
}

// Operation forms a cluster of the nodes.
func Operation(addrs []topology.Addr, o Options) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		nodes, err := s.Examine(ctx, addrs...)
		if err != nil {
			return nil, err
		}
		return Change(s, nodes, o)
	}
}

// Change plans for nodes that have been examined.
func Change(s *operation.Session, nodes []*topology.Node, o Options) (*operation.Change, error) {
	snap := topology.NewSnapshot(nodes)
	if err := s.Zones.Apply(snap); err != nil {
		return nil, err
	}
	f, err := Plan(nodes, o)
	change := operation.Of(&Action{operation.Steps{Snapshot: snap, List: f.Steps}, f})
	for _, warning := range f.Warnings() {
		change.Risks = append(change.Risks, advice.Risk(warning))
	}
	return change, err
}

// Run returns when every node serves and every replica is in sync.
func (a *Action) Run(ctx context.Context, s *operation.Session) (bool, error) {
	var replicas []*topology.Node
	for _, shard := range a.Formation.Shards {
		replicas = append(replicas, shard.Replicas...)
	}
	s.Cluster.Admit(a.Snapshot.Nodes...)
	return a.RunThen(ctx, s, func(runner admin.Admin) error {
		return runner.Agree(ctx, topology.Everyone, func(snap *topology.Snapshot) error {
			return cmp.Or(admin.Serving(snap, topology.IDs(a.Snapshot.Nodes)...), admin.Synced(snap, topology.IDs(replicas)...))
		})
	})
}
