package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// awaitFailover returns once the old primary and its other replicas follow the new one, so that the
// shard has its replicas back before any next step.
func (a Admin) awaitFailover(ctx context.Context, before *topology.Snapshot, step plan.Step) error {
	if err := a.Promote(ctx, step.Node, step.Peer); err != nil {
		return err
	}
	others := before.Where(func(n *topology.Node) bool { return n.InSync() && n.Primary == step.Peer && n.ID != step.Node })
	return a.AwaitSync(ctx, append(topology.IDs(others), step.Peer)...)
}

// Promote has a replica take over from its live primary, and the other replicas follow it. It does
// not wait for any node to sync.
func (a Admin) Promote(ctx context.Context, replica, primary topology.NodeID) error {
	// A server drops an attempt after 5 s, as happens when primaries voted in this shard just
	// before. Each attempt holds the shard's writes, so there are only a few.
	const betweenAttempts, mostAttempts = 10 * time.Second, 4
	var lastAttempt time.Time
	attempts := 0
	var unfit error
	var inSync []topology.NodeID
	err := a.Agree(ctx, topology.Among(replica, primary), func(snap *topology.Snapshot) error {
		if n := snap.Node(replica); n != nil && n.InSync() && canBeHeard(snap, n) && time.Since(lastAttempt) > betweenAttempts && attempts < mostAttempts {
			// The plan may be from before the replica had the data.
			if unfit = guard.RequireWholeCopy(cmp.Or(snap.Node(primary), n), n); unfit != nil {
				return nil //nolint:nilerr // it ends the wait, and is returned below
			}
			if err := a.Cluster.To(n).Failover(ctx); err != nil {
				return err // it refuses for as long as its bus link to the primary is being renewed
			}
			lastAttempt, attempts = time.Now(), attempts+1
			inSync = topology.IDs(snap.Where(func(r *topology.Node) bool { return r.InSync() && r.Primary == primary }))
		}
		if err := promoted(snap, replica); err != nil {
			return err
		}
		return a.redirectReplicas(ctx, snap, inSync, primary, replica)
	})
	return cmp.Or(unfit, err)
}

// redirectReplicas is nil once the expected nodes answer, and none follows the old primary. A replica
// that hears of the old primary's new role before the new one's claim does not change over by itself.
func (a Admin) redirectReplicas(ctx context.Context, snap *topology.Snapshot, expected []topology.NodeID, from, to topology.NodeID) error {
	behind := snap.LiveReplicasOf(from)
	if err := cmp.Or(wait.All(behind, func(n *topology.Node) error { return a.Cluster.To(n).Replicate(ctx, to) })...); err != nil {
		return err
	}
	return allOf(snap, slices.Concat(expected, topology.IDs(behind)), "not yet following "+snap.Name(to), func(n *topology.Node) bool { return n.Primary != from })
}

// canBeHeard reports whether a majority of the voters have links with the replica, which takes a
// moment after it has started. A server that misses its votes does not ask again for a minute.
func canBeHeard(snap *topology.Snapshot, replica *topology.Node) bool {
	linked := func(from, to *topology.Node) bool { return from.View.Knows(to.ID) && from.View.Member(to.ID).Answering }
	voters := snap.Owners()
	heard := slices.DeleteFunc(slices.Clone(voters), func(n *topology.Node) bool { return !linked(replica, n) || (n.Live() && !linked(n, replica)) })
	return 2*len(heard) > len(voters)
}
