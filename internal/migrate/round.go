package migrate

import (
	"context"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

// round does the next thing that a snapshot calls for. It is done only when there is nothing,
// so the round that ends a run is its verification.
func (r *run) round(ctx context.Context, snap *topology.Snapshot, slots slot.Set, toGoal bool) (done bool, err error) {
	if busy, err := r.settleJobs(ctx, snap); busy {
		return false, err
	}
	repairs := plan.Repair(snap, slots, r.repairOptions(snap))
	if len(repairs.Blocked) > 0 {
		b := repairs.Blocked[0]
		return false, passingf("%s must wait for %s, or for a replica to replace it", b.Slots.Phrase(), snap.Name(b.Node))
	}
	if !repairs.Slots().Empty() {
		return false, r.mend(ctx, snap, repairs)
	}
	r.strange = slot.Set{}
	r.tracker.closeAll()
	if !toGoal {
		return true, nil
	}
	moves, err := r.remaining(snap)
	if err != nil {
		return false, err
	}
	r.tracker.setDone(r.scope.Minus(plan.SlotsOf(moves)))
	if len(moves) > 0 {
		return false, r.advance(ctx, snap, moves)
	}
	return r.verify(ctx, snap)
}

func (r *run) repairOptions(snap *topology.Snapshot) plan.RepairOptions {
	options := r.repair
	options.Goal, options.Successors = plan.Layout{}, map[topology.NodeID]topology.NodeID{}
	for _, share := range r.Nodes {
		if n := r.shardOf(snap, share.ID); n != nil {
			options.Goal[n.ID] = share.After
			for _, id := range append([]topology.NodeID{share.ID}, share.Replicas...) {
				options.Successors[id] = n.ID
			}
		}
	}
	return options
}

// remaining is the moves that still lie between the snapshot and the plan's end.
func (r *run) remaining(snap *topology.Snapshot) ([]plan.Move, error) {
	var moves []plan.Move
	for _, share := range r.Nodes {
		wanted := share.After.Intersect(r.scope)
		if wanted.Empty() {
			continue
		}
		to := r.shardOf(snap, share.ID)
		if to == nil {
			return nil, passingf("the shard of %s has no primary that answers", share.Addr)
		}
		for _, from := range snap.LivePrimaries() {
			slots := wanted.Minus(to.Slots).Intersect(from.Slots)
			if slots.Empty() {
				continue
			}
			if stolen := slots.Minus(r.baseline(from)).Minus(r.Repair); !stolen.Empty() {
				return nil, failure.Incomplete.Errorf("%w: %s went to %s", errOtherTool, stolen.Phrase(), from).Next(adviceOtherTool)
			}
			moves = append(moves, plan.Move{From: from.ID, To: to.ID, Slots: slots})
		}
	}
	return moves, nil
}

// origin is the primary, when the plan was made, of the shard that n was in.
func (r *run) origin(n *topology.Node) *topology.Node {
	if p := r.Snapshot.PrimaryOf(n.ID); p != nil {
		return p
	}
	return &topology.Node{}
}

// baseline is the slots that n's shard had when the plan was made.
func (r *run) baseline(n *topology.Node) slot.Set { return r.origin(n).Slots }

// mend runs the first kind of repair that is due. The next round reads its effect.
func (r *run) mend(ctx context.Context, snap *topology.Snapshot, repairs plan.Repairs) error {
	goal := r.repairOptions(snap).Goal
	for _, move := range repairs.Finish {
		if diverted := move.Slots.Minus(goal[move.To]).Minus(r.Repair); !diverted.Empty() {
			return failure.Incomplete.Errorf("%w: %s on the way to %s", errOtherTool, diverted.Phrase(), snap.Name(move.To)).Next(adviceOtherTool)
		}
	}
	r.warnOfDeadImporters(snap, repairs.Finish)
	if err := r.informImporters(ctx, snap, repairs.Slots()); err != nil {
		return err
	}
	if err := r.letGossipExplain(snap, repairs); err != nil {
		return err
	}
	switch {
	case len(repairs.Disown)+len(repairs.Adopt) > 0:
		return r.settleOwners(ctx, snap, repairs)
	case len(repairs.Unmark) > 0:
		if err := r.unmark(ctx, snap, repairs.Unmark); err != nil || len(repairs.Gather)+len(repairs.Finish) == 0 {
			return err
		}
	}
	if len(repairs.Gather) > 0 {
		return r.gather(ctx, snap, repairs.Gather)
	}
	return r.runWave(ctx, snap, nextWave(repairs.Finish), (*lane).moveClassic, sharedTarget)
}

// letGossipExplain holds back from slots with no owner, two owners or strays, which is also what
// a handover or a failover looks like to a snapshot taken in the middle of it.
func (r *run) letGossipExplain(snap *topology.Snapshot, repairs plan.Repairs) error {
	if snap == r.Snapshot {
		return nil // it is what was shown and confirmed
	}
	const lasting = 1500 * time.Millisecond
	strange := plan.Repairs{Disown: repairs.Disown, Adopt: repairs.Adopt}.Slots().
		Union(plan.Repairs{Gather: repairs.Gather}.Slots().Minus(r.Repair))
	if !strange.Minus(r.strange).Empty() {
		r.strange, r.strangeFrom = strange, time.Now()
	}
	if !strange.Empty() && time.Since(r.strangeFrom) < lasting {
		return passingf("nodes differ about %s", strange.Phrase())
	}
	return nil
}

// advance runs one wave of the moves, on one engine.
func (r *run) advance(ctx context.Context, snap *topology.Snapshot, moves []plan.Move) error {
	wave := nextWave(moves)
	var atomic []plan.Move
	for _, move := range wave {
		from, to := snap.Node(move.From), snap.Node(move.To)
		// Servers refuse a job while either end has any slot open.
		if r.engines.isAtomic(move) && from.Dialect == to.Dialect && from.Marked().Empty() && to.Marked().Empty() {
			atomic = append(atomic, move)
		}
	}
	if len(atomic) == 0 {
		return r.runWave(ctx, snap, wave, (*lane).moveClassic, sharedTarget)
	}
	if snap.Node(atomic[0].To).Dialect == topology.RedisAtomic {
		return r.runWave(ctx, snap, atomic, (*lane).moveAtomic, 1) // Redis runs one job on a node
	}
	return r.runWave(ctx, snap, atomic, (*lane).moveAtomic, sharedTarget)
}

func (r *run) agree(ctx context.Context, agreement topology.Agreement, pending func(*topology.Snapshot) error) error {
	err := r.admin.Agree(ctx, agreement, pending)
	if err != nil && ctx.Err() == nil {
		return passing{failure.Incomplete.Wrap(errors.Unwrap(err))}
	}
	return err
}
