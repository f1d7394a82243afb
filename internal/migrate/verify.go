package migrate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/guard"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// verify adds, to a snapshot with nothing left to do, that all views agree and no target has lost keys.
func (r *run) verify(ctx context.Context, snap *topology.Snapshot) (done bool, err error) {
	var involved []topology.NodeID
	for _, share := range r.Nodes {
		if share.Before.Union(share.After).Overlaps(r.scope) {
			involved = append(involved, share.ID)
			if n := r.shardOf(snap, share.ID); n != nil {
				involved = append(involved, n.ID)
			}
		}
	}
	agreement := topology.Among(involved...)
	agreement.Ignore = slot.All().Minus(r.scope)
	if len(agreement.Gaps(snap)) > 0 {
		return false, r.agree(ctx, agreement, nil)
	}
	for _, share := range r.Nodes {
		if n := r.shardOf(snap, share.ID); n != nil && share.After.Overlaps(r.scope) && r.tracker.result().Keys > 0 {
			if err := cmp.Or(guard.RequireNoEviction(r.start.Node(n.ID), n.Memory), r.requireNoCrashLoss(snap, share, n)); err != nil {
				return false, err
			}
		}
	}
	if !r.takenBack.Empty() {
		return false, failure.Incomplete.Errorf("another node took %s back just after the handover, and the target deleted the keys", r.takenBack.Phrase()).
			Next("restore those keys from a backup")
	}
	return true, nil
}

// noteTakenBack finds the slots that a target has lost again, with their keys, as happens when the
// source's replica is promoted without having heard of the handover. The run still finishes the move.
func (r *run) noteTakenBack(snap *topology.Snapshot) {
	for _, n := range snap.LivePrimaries() {
		emptied := r.tracker.takenBy(n.ID).Minus(n.Slots).Filter(func(s slot.Slot) bool { return n.SlotKeys[s] == 0 && r.tracker.sentOf(s) > 0 })
		if !emptied.Minus(r.takenBack).Empty() {
			r.Events.Notice(fmt.Sprintf("%s has lost %s again, with the keys", n, emptied.Phrase()))
			r.takenBack = r.takenBack.Union(emptied)
		}
	}
}

// requireNoCrashLoss counts the keys of a target that died during the move. Counts alone cannot
// tell a lost key from one that a client has deleted, so they are not compared otherwise.
func (r *run) requireNoCrashLoss(snap *topology.Snapshot, share plan.Share, now *topology.Node) error {
	before, original := r.start.Node(share.ID), snap.Node(share.ID)
	trimmed := now.ID != share.ID && r.sentClassically(guard.Exposed(r.start, before, share.After.Minus(share.Before)))
	if original != nil && original.Live() && original.RunID == before.RunID && !trimmed {
		return nil
	}
	var missing int64
	short := share.After.Intersect(r.scope).Filter(func(s slot.Slot) bool {
		missing += max(r.tracker.sentOf(s)-now.SlotKeys[s], 0)
		return now.SlotKeys[s] < r.tracker.sentOf(s)
	})
	if missing == 0 {
		return nil
	}
	what := fmt.Sprintf("%s died or failed over during the move, and its shard has %s fewer than were sent, in %s; unless clients deleted them or they expired, they are lost",
		before, text.Count(missing, "key"), short.Phrase())
	// A replica had each window's keys before its handover, so clients can explain a shortfall,
	// but hardly a slot that has lost every one of many keys.
	const many = 10
	wiped := short.Filter(func(s slot.Slot) bool { return now.SlotKeys[s] == 0 && r.tracker.sentOf(s) >= many })
	if now.ID != share.ID && !trimmed && wiped.Empty() {
		r.Events.Notice(what)
		return nil
	}
	return failure.Incomplete.Errorf("%s", what).Next("restore those keys from a backup")
}

func (r *run) sentClassically(slots slot.Set) bool {
	return !slots.Empty() && !r.engines.isAtomic(plan.Move{Slots: slots})
}
