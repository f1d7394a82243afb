package admin

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// AwaitSync waits for replicas to follow their primaries. With ExtendsWait, a transfer that makes
// progress and has not started over gets more time, since its length depends on the data.
func (a Admin) AwaitSync(ctx context.Context, ids ...topology.NodeID) error {
	const longestTransfer = time.Hour
	var first, previous *transfers
	for start := time.Now(); ; {
		var last *topology.Snapshot
		err := a.Agree(ctx, topology.Among(ids...), func(snap *topology.Snapshot) error {
			err := Synced(snap, ids...)
			if last = snap; err != nil && a.ExtendsWait && first == nil {
				first = a.transfersOf(ctx, snap, ids)
				previous = first
			}
			return err
		})
		if err == nil || first == nil || last == nil || ctx.Err() != nil || time.Since(start) > longestTransfer {
			return err
		}
		now := a.transfersOf(ctx, last, ids)
		if !now.areProgressing(first, previous, len(ids)) {
			return err
		}
		previous = now
	}
}

// transfers is how the full syncs of some replicas stand.
type transfers struct {
	active   bool
	begun    int64 // by their primaries, ever
	progress int64 // changes while data is saved, sent or loaded
}

func (t *transfers) areProgressing(first, previous *transfers, replicas int) bool {
	return t.active && t.progress != previous.progress && t.begun-first.begun <= int64(replicas)
}

func (a Admin) transfersOf(ctx context.Context, snap *topology.Snapshot, ids []topology.NodeID) *transfers {
	t, primaries := &transfers{}, map[topology.NodeID]bool{}
	for _, id := range ids {
		n := snap.Node(id)
		if n == nil {
			continue
		}
		t.active = t.active || n.Replication.Syncing || isLoading(n)
		t.progress += n.Replication.SyncProgress
		if isLoading(n) { // a snapshot has no facts about it, but it answers INFO
			if vitals, err := a.Cluster.To(n).Vitals(ctx); err == nil {
				t.progress += vitals.Replication.SyncProgress
			}
		}
		if p := snap.Node(n.Primary); p != nil && !primaries[p.ID] {
			primaries[p.ID] = true
			t.begun += p.Replication.FullSyncs
			t.progress += p.Replication.SyncProgress
		}
	}
	return t
}
