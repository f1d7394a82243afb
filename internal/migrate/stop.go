package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/reword"
)

// stop tidies up after a run that ended with err, and reads from the cluster where that leaves things.
func (r *run) stop(ctx context.Context, err error) (Result, error) {
	uncancelled := context.WithoutCancel(ctx)
	r.shared.Closing = true
	if closing := r.closeOpen(ctx, err); closing != nil {
		err = fmt.Errorf("%w, and then: %w", err, closing)
	}
	result := r.result()
	depth := discover.Revealed
	if !r.shared.Cluster.Presence().Holds(uncancelled) {
		depth = discover.Full // revealing takes writes, and another run may hold the cluster
	}
	snap, readErr := r.shared.Cluster.Snapshot(uncancelled, depth)
	if readErr != nil {
		snap = topology.NewSnapshot(nil)
	}
	r.follow(snap)
	if depth == discover.Revealed {
		_ = r.vouch(uncancelled, snap) // without an answer, the slots stay in doubt
	}
	losses := r.losses(snap)
	if readErr != nil { // when no node answers, that says more about ctl's connection than about any of them
		losses = slices.DeleteFunc(losses, func(l ledger.Loss) bool { return l.Cause == ledger.Silent })
	}
	for _, cut := range r.shared.Cuts.Take(slot.All()) {
		if cut.Unanswered {
			continue
		}
		r.shared.Events.Notice(event.BatchInDoubt.Noticef(
			"cannot tell whether the target stored %s of slot %d; if it did, any that clients delete before the slot is closed will come back",
			text.Count(len(cut.Batch.Keys), "key"), cut.Batch.Slot()))
	}
	r.describe(snap, &result)
	result.Unaccounted = ledger.SlotsOf(losses)
	if _, replicaOut := errors.AsType[*destination.ReplicaError](err); replicaOut {
		err = r.moveBack(uncancelled, snap, &result, err)
	}
	return result, withLosses(err, losses)
}

// closeOpen closes what it can, unless the error says that the run should touch nothing more.
func (r *run) closeOpen(ctx context.Context, cause error) error {
	interrupted := ctx.Err() != nil && errors.Is(cause, context.Cause(ctx))
	_, replicaOut := errors.AsType[*destination.ReplicaError](cause)
	open := r.shared.Tracker.OpenSlots()
	keysMissing := errors.Is(cause, pair.ErrKeysMissing) && !errors.Is(cause, pair.ErrKeysDropped)
	if open.Empty() || (!interrupted && !replicaOut && !keysMissing && !pair.RefusedWrites(cause)) {
		return nil
	}
	return r.repeatRounds(context.WithoutCancel(ctx), nil, func(ctx context.Context, snap *topology.Snapshot) (bool, error) {
		closable := open
		for _, move := range plan.Repair(snap, open, r.repairOptions(snap)).Finish {
			// No key can move to or from such a node, so a slot closes only if all its keys are on one side.
			if from, to := snap.Node(move.From), snap.Node(move.To); from.RefusesWrites() != nil || to.RefusesWrites() != nil {
				begun := move.Slots.Intersect(slot.KeysOf(to.SlotKeys))
				r.goal.BaseRepair.Backwards = r.goal.BaseRepair.Backwards.Union(move.Slots.Minus(begun))
				if closable = closable.Minus(begun); from.RefusesWrites() == nil {
					closable = closable.Union(begun.Minus(slot.KeysOf(from.SlotKeys)))
				}
			}
		}
		return r.repairSlots(ctx, snap, closable)
	})
}

func (r *run) describe(snap *topology.Snapshot, result *Result) {
	if len(snap.Nodes) == 0 {
		return
	}
	if !slices.ContainsFunc(snap.Primaries(), func(n *topology.Node) bool { return !n.Live() }) {
		result.Open = slot.Set{}
	}
	result.Open = result.Open.Union(snap.Open().Intersect(r.goal.Scope))
	var done []slot.Set
	result.Primaries = map[topology.NodeID]topology.NodeID{}
	for _, share := range r.goal.Plan.Nodes {
		if n := r.goal.PrimaryNow(snap, share.ID); n != nil {
			done, result.Primaries[share.ID] = append(done, share.After.Intersect(n.Slots)), n.ID
		}
	}
	result.Done = slot.Set{}.Union(done...).Intersect(r.goal.Scope).Minus(result.Open)
}

func withLosses(err error, losses []ledger.Loss) error {
	if len(losses) == 0 {
		return err
	}
	var causes, remedies []string
	for _, loss := range losses {
		causes = append(causes, loss.String())
		if !slices.Contains(remedies, loss.Remedy()) {
			remedies = append(remedies, loss.Remedy())
		}
	}
	if !errors.Is(err, pair.ErrKeysMissing) {
		causes = append(causes, reword.Error(err))
	}
	return failure.Incomplete.Errorf("%s", strings.Join(causes, "; ")).Next("%s", strings.Join(remedies, "; "))
}
