package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// moveBack follows the loss of a target's replica. The slots that it was not shown to have go back
// to their source, by an ordinary move, which unlike a roll-back keeps every key readable.
func (r *run) moveBack(ctx context.Context, snap *topology.Snapshot, result *Result, cause error) error {
	layout, exposed := r.layoutBeforeLostReplicas(snap, result.Open.Union(result.Unaccounted))
	back, err := plan.Towards(snap, layout, slot.Set{})
	if err == nil && !back.Empty() && !r.returning {
		r.shared.Events.Notice(event.MovingBack.Noticef("%s; moving %s back", cause, back.Moved().Phrase()))
		var p *Prepared
		if p, err = r.mover.checker().PrepareFixed(ctx, snap, back); err == nil {
			backRun := r.mover.newRun(p)
			backRun.returning = true
			var undone Result
			undone, err = backRun.execute(ctx, p.Taken)
			result.Done, result.Open = result.Done.Minus(undone.Done).Minus(undone.Open), result.Open.Union(undone.Open)
			result.Keys, result.KeysBefore = max(result.Keys-undone.Keys, 0), max(result.KeysBefore-undone.KeysBefore, 0)
			result.Unaccounted, result.Rescued = result.Unaccounted.Union(undone.Unaccounted), undone.Rescued
			exposed = exposed.Minus(undone.Done)
		}
	}
	if !exposed.Empty() {
		result.Unaccounted = result.Unaccounted.Union(exposed)
		cause = fmt.Errorf("%w; a failover to it would lose keys of %s", cause, exposed.FullPhrase())
	}
	if err != nil {
		cause = fmt.Errorf("%w; moving them back failed: %w", cause, err)
	}
	return failure.Incomplete.Errorf("%w", cause).Next("get that replica back in sync, or remove it with ctl del-node")
}

// layoutBeforeLostReplicas also returns the slots with keys that a lost replica may lack.
func (r *run) layoutBeforeLostReplicas(snap *topology.Snapshot, stuck slot.Set) (layout plan.Layout, exposed slot.Set) {
	layout = plan.LayoutOf(snap)
	for _, share := range r.goal.Plan.Nodes {
		to := r.goal.PrimaryNow(snap, share.ID)
		if to == nil || !slices.ContainsFunc(snap.ReplicasOf(to.ID), r.shared.Lost.Has) {
			continue
		}
		unreplicated := r.shared.Ledger.Unreplicated(share.ID).Intersect(slot.KeysOf(to.SlotKeys))
		exposed = exposed.Union(unreplicated)
		for _, source := range r.goal.Plan.Nodes {
			from := r.goal.PrimaryNow(snap, source.ID)
			if from != nil && from != to && slices.ContainsFunc(snap.ReplicasOf(from.ID), (*topology.Node).InSync) {
				layout.Give(from.ID, unreplicated.Intersect(source.Before).Intersect(to.Slots).Minus(stuck))
			}
		}
	}
	return layout, exposed
}
