package create

import (
	"cmp"
	"context"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

// Run forms the cluster, and returns when every node serves and every replica is in sync.
func Run(ctx context.Context, a admin.Admin, f Formation) error {
	var all, replicas []*topology.Node
	for _, shard := range f.Shards {
		all, replicas = append(all, shard.Members()...), append(replicas, shard.Replicas...)
	}
	a.Cluster.Admit(all...)
	if err := a.Run(ctx, f.Steps); err != nil {
		return err
	}
	return a.Agree(ctx, topology.Everyone, func(snap *topology.Snapshot) error {
		return cmp.Or(admin.Serving(snap, topology.IDs(all)...), admin.Synced(snap, topology.IDs(replicas)...))
	})
}
