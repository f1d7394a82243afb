package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// verify ends a pass. Every primary that took keys must still be the same process, its replicas must
// have caught up, and the cluster must have grown by the keys that were added.
func (s *sink) verify(ctx context.Context) error {
	if err := s.router.refresh(ctx, s.router.current.Load(), discover.Full); err != nil {
		return err
	}
	end := s.router.current.Load().snap
	for _, n := range slices.Concat(s.start.Owners(), slices.Collect(maps.Keys(s.used))) {
		if now := end.Node(n.ID); now == nil || !now.Live() || !continues(n, now.Vitals) {
			return fmt.Errorf("%s %w", n, errPrimaryChanged)
		}
	}
	counts := wait.All(end.Owners(), func(n *topology.Node) shardCount { return s.countShard(ctx, end, n) })
	missing, excused := s.added, int64(0)
	for _, n := range s.start.Owners() {
		missing += n.Keys.Total()
	}
	for _, c := range counts {
		if node.IsPassing(c.err) || errors.Is(c.err, destination.ErrShardChanged) {
			return cmp.Or(s.router.refresh(ctx, s.router.current.Load(), discover.Full), fmt.Errorf("%s %w", c.primary, errPrimaryChanged))
		} else if c.err != nil {
			return c.err
		}
		missing -= c.primary.Keys.Total()
		excused += c.activity.MostRemoved()
		s.result.Evicted += c.activity.Evicted
	}
	if missing <= excused {
		s.result.Unverified = max(missing, 0)
		return s.job.requireLibraries(end)
	}
	for _, n := range end.Owners() { // keys on their way between two nodes are counted on neither
		if before := s.start.Node(n.ID); before == nil || continuity.Of(n).Since(continuity.Of(before)).SlotsMoved {
			return fmt.Errorf("%s %w", n, errPrimaryChanged)
		}
	}
	return fmt.Errorf("%w: the cluster has %s fewer than it should, and no deletion or expiry explains it",
		errKeysLost, text.Count(missing-excused, "key"))
}

func markOf(n *topology.Node, now topology.Vitals) continuity.Mark {
	return continuity.Mark{Node: n.ID, Vitals: now}
}

func continues(before *topology.Node, now topology.Vitals) bool {
	return markOf(before, now).Continues(continuity.Of(before))
}

type shardCount struct {
	primary  *topology.Node
	activity continuity.Activity // read after the counts, so that it explains them
	err      error
}

// countShard compares each replica that was in sync at the start with its primary.
func (s *sink) countShard(ctx context.Context, end *topology.Snapshot, n *topology.Node) shardCount {
	if err := guard.RequireNoEviction(s.start.Node(n.ID), n.Memory); err != nil {
		return shardCount{primary: n, err: err}
	}
	counts := map[*topology.Node]int64{}
	for _, replica := range end.ReplicasOf(n.ID) {
		if before := s.start.Node(replica.ID); before == nil || !before.InSync() {
			continue
		}
		status, err := s.watcher().Await(ctx, n, replica, n.Vitals, slot.Set{})
		if err != nil {
			return shardCount{primary: n, err: err}
		}
		counts[replica] = status.Keys.Total()
	}
	now, err := s.job.cluster.To(n).Mark(ctx)
	if err != nil {
		return shardCount{primary: n, err: err}
	}
	c := shardCount{primary: n, activity: now.Without(s.own[n.ID]).SinceSnapshot(s.start).AsDestination()}
	for replica, keys := range counts {
		if missing := min(n.Keys.Total(), now.Keys.Total()) - keys; missing > c.activity.MostRemoved() {
			c.err = fmt.Errorf("replica %s has %s fewer than its primary, and no deletion or expiry explains it", replica, text.Count(missing, "key"))
		}
	}
	return c
}

func (s *sink) watcher() destination.Watcher {
	return destination.Watcher{Pool: s.job.cluster.Pool, Start: s.start, Patience: s.router.patience, Waiting: s.events.Waiting}
}
