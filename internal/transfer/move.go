package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// move stores keys, and deletes those from the source that no client has changed since they were read.
func (s *sink) move(ctx context.Context, source *node.Conn, db topology.DB, items []item) error {
	s.throttle(ctx, items)
	err := s.moveUnchanged(ctx, source, db, items)
	s.count(items)
	return err
}

func (s *sink) moveUnchanged(ctx context.Context, source *node.Conn, db topology.DB, items []item) error {
	const attemptsPerKey = 5
	for range attemptsPerKey {
		err := source.DeleteIf(context.WithoutCancel(ctx), node.AsOwner, keysOf(items), func(values []node.Value) ([]node.Key, error) {
			return s.storeDurably(ctx, db, items, values)
		})
		if !errors.Is(err, node.ErrChanged) {
			return err
		}
		if half := len(items) / 2; half > 0 {
			if err := s.moveUnchanged(ctx, source, db, items[:half]); err != nil {
				return err
			}
			return s.moveUnchanged(ctx, source, db, items[half:])
		}
	}
	items[0].refuse("clients keep changing it on the source, so the cluster's copy may be stale")
	return nil
}

// storeDurably returns the keys that the cluster's primaries and all their replicas have.
func (s *sink) storeDurably(ctx context.Context, db topology.DB, items []item, values []node.Value) (stored []node.Key, err error) {
	first := make([]fate, len(items))
	for i := range items {
		it := &items[i]
		if first[i] = it.fate; !values[i].Exists() && it.isStored() && !it.mayHaveExpired(0) {
			it.refuse("a client deleted it from the source after it was copied, and the cluster still has it")
		}
		it.value, it.read = values[i], time.Now()
	}
	err = s.router.retry(ctx, func(r *routes) error {
		for i := range items { // after a failover, what was stored may be gone
			if it := &items[i]; it.value.Exists() {
				it.ours, first[i] = it.ours || it.isStored(), cmp.Or(first[i], it.fate)
				it.fate = unsent
			}
		}
		if err := s.store(ctx, r, db, items); err != nil {
			return err
		}
		return s.requireReplicated(ctx, r.snap, db, items)
	})
	for i := range items {
		if it := &items[i]; it.value.Exists() && it.isStored() {
			if stored = append(stored, it.key); it.fate == replaced && first[i] == added {
				it.fate = added
			}
		}
	}
	return stored, err
}

func (s *sink) requireReplicated(ctx context.Context, snap *topology.Snapshot, db topology.DB, items []item) error {
	primaries := map[*topology.Node]slot.Slot{}
	for i := range items {
		if it := &items[i]; it.value.Exists() && it.isStored() {
			primaries[it.primary] = slot.ForKey(it.key.Name)
		}
	}
	return cmp.Or(wait.All(slices.Collect(maps.Keys(primaries)), func(n *topology.Node) error {
		now, err := s.job.cluster.To(n).Vitals(ctx)
		if err = cmp.Or(err, guard.RequireNoEviction(s.start.Node(n.ID), now.Memory)); err != nil {
			return err
		}
		first, replicas := s.job.Snapshot, snap.ReplicasOf(n.ID)
		switch {
		case !continues(n, now):
			return fmt.Errorf("%w: %s has restarted or been replaced", destination.ErrShardChanged, n)
		case len(replicas) < len(first.ReplicasOf(first.OwnerOf(primaries[n]).ID)):
			return fmt.Errorf("%w: %s has lost a replica, and --move deletes only what the replicas have", destination.ErrShardChanged, n)
		}
		for _, replica := range replicas {
			if _, err := s.watcher().Await(ctx, n, replica, now, slot.Set{}); err != nil {
				return err
			}
		}
		s.router.moved.record(n, now, db, items, s.job.clockAhead)
		return nil
	})...)
}
