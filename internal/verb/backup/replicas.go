package backup

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/system/wait"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// awaitReplicas returns once each replica to be read has what its primary had when the backup was planned.
func (a *Action) awaitReplicas(ctx context.Context, s *operation.Session) error {
	watcher := destination.Watcher{Pool: s.Cluster.Pool, Start: a.Snapshot, Patience: s.Wait, Waiting: s.Events.Waiting}
	return cmp.Or(wait.All(a.Shards, func(shard folder.Shard) error {
		if shard.ReadFrom == shard.Node {
			return nil
		}
		primary := a.Snapshot.Node(shard.Node)
		if _, err := watcher.Await(ctx, primary, a.Snapshot.Node(shard.ReadFrom), primary.Vitals, shard.Slots); err != nil {
			return fmt.Errorf("in the shard of %s, %w", primary, err)
		}
		return nil
	})...)
}
