package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// requireSameSource matters because a cursor means something else to another process.
func (r *runner) requireSameSource(ctx context.Context) (topology.Vitals, error) {
	now, err := r.source.Vitals(ctx)
	if err == nil && now.RunID != r.from.RunID {
		err = errors.New("the source has restarted, so some of its keys may have been skipped")
	}
	return now, cmp.Or(err, requireWholeSource(now))
}

// requireWholeSource refuses a replica that does not have its primary's keys yet, or is replacing them.
func requireWholeSource(v topology.Vitals) error {
	if v.Replication.NeverLinked || v.Replication.Syncing {
		return failure.Refused.Errorf("the source is a replica that has not finished syncing").Next("wait for it, or import from its primary")
	}
	return nil
}

// requireHeld returns once a primary and its replicas have all that it has been sent. The result is
// each one's count of keys.
func (r *runner) requireHeld(ctx context.Context, n *topology.Node) (counts map[*topology.Node]int64, err error) {
	now, err := r.pool.To(n).Vitals(ctx)
	if err != nil {
		return nil, err
	}
	if !ledger.PositionOf(n.ID, now).Continues(ledger.PositionOf(n.ID, n.Vitals)) {
		return nil, fmt.Errorf("%s has restarted or been replaced, and may have lost keys of %s", n, n.Slots.FullPhrase())
	}
	if err := guard.RequireNoEviction(n, now.Memory); err != nil {
		return nil, err
	}
	counts = map[*topology.Node]int64{n: now.Keys.Total()}
	for _, replica := range r.snap.ReplicasOf(n.ID) {
		if replica.InSync() { // at the start; --move has refused any other
			status, err := r.watcher.Await(ctx, n, replica, now, slot.Set{})
			if err != nil {
				return nil, err
			}
			counts[replica] = status.Keys.Total()
		}
	}
	return counts, nil
}

// requireReplicated comes before keys are deleted from the source.
func (r *runner) requireReplicated(ctx context.Context, keys []node.Key) error {
	owners := map[topology.NodeID]bool{}
	for _, k := range keys {
		owners[r.owners[slot.ForKey(k.Name)]] = true
	}
	return cmp.Or(wait.All(slices.Collect(maps.Keys(owners)), func(id topology.NodeID) error {
		_, err := r.requireHeld(ctx, r.snap.Node(id))
		return err
	})...)
}

// verify counts what the cluster holds and, after a move, what the source still does.
func (r *runner) verify(ctx context.Context) error {
	if err := cmp.Or(wait.All(r.snap.Owners(), func(n *topology.Node) error { return r.verifyShard(ctx, n) })...); err != nil || !r.Move {
		return err
	}
	now, err := r.requireSameSource(ctx)
	unseen := -r.LeftKeys
	for db, keys := range now.Keys {
		if r.from.Keys[db] == 0 || slices.Contains(r.dbs, db) { // the others have been named already
			unseen += keys
		}
	}
	if unseen > 0 {
		r.LeftKeys, r.Left = r.LeftKeys+unseen, append(r.Left, text.Count(unseen, "key")+" that clients wrote to the source meanwhile")
	}
	return err
}

func (r *runner) verifyShard(ctx context.Context, n *topology.Node) error {
	counts, err := r.requireHeld(ctx, n)
	if err != nil {
		return err
	}
	facts, err := r.pool.To(n).Activity(ctx)
	if err != nil {
		return err
	}
	var activity ledger.Activity
	activity.Add(r.snap, n.ID, facts, true)
	expected := n.Keys.Total() + r.added[n.ID]
	if r.Replace { // which keys were new is not known
		expected = max(n.Keys.Total(), min(r.added[n.ID], 1))
	}
	for member, keys := range counts {
		if missing := max(expected-keys, 0); !activity.Explains(missing) {
			return fmt.Errorf("%s has %s fewer than it should in %s, and no deletion or expiry explains it", member, text.Count(missing, "key"), n.Slots.FullPhrase())
		}
	}
	return nil
}
