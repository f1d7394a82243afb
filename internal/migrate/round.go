package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/atomic"
	"github.com/ctl/ctl/internal/migrate/classic"
	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// round does the next thing that a snapshot calls for. It is done only when there is nothing,
// so the round that ends a run is its verification.
func (r *run) round(ctx context.Context, snap *topology.Snapshot) (done bool, err error) {
	if err := r.shared.Lost.First(); err != nil {
		return false, err
	}
	if r.shared.Ledger.HasReverted(snap) {
		return false, pair.ErrKeysMissing
	}
	if whole, err := r.repairSlots(ctx, snap, r.goal.Scope); !whole {
		return false, err
	}
	moves, err := r.goal.Remaining(snap)
	if err != nil {
		return false, err
	}
	r.shared.Tracker.SetDone(r.goal.Scope.Minus(plan.SlotsOf(moves)))
	if moves = r.shared.Staying.Without(moves); len(moves) > 0 {
		return false, r.advance(ctx, snap, moves)
	}
	if done, err = r.verify(ctx, snap); !done {
		return false, err
	}
	err = cmp.Or(r.shared.Staying.Err(), r.requireNoDeadImporter(snap))
	return err == nil, err
}

// repairSlots works towards each of the slots having one owner, with all its keys and no move under way.
func (r *run) repairSlots(ctx context.Context, snap *topology.Snapshot, slots slot.Set) (whole bool, err error) {
	if busy, err := atomic.Settle(ctx, r.shared, snap); busy {
		return false, err
	}
	repairs := plan.Repair(snap, slots, r.repairOptions(snap))
	if len(repairs.Blocked) == 0 {
		r.shared.Lookout.KeepOnly(plan.SlotsOf(repairs.Finish))
	} else {
		b := repairs.Blocked[0]
		return false, schedule.Passingf("%s cannot be repaired until %s answers or a replica replaces it", b.Slots.Phrase(), snap.Name(b.Node))
	}
	if !repairs.Slots().Empty() {
		return false, r.repairNext(ctx, snap, repairs)
	}
	if len(repairs.Undecided) > 0 {
		// A node that is still deleting the keys of a slot that it has lost looks the same for a moment.
		return false, cmp.Or(r.letGossipExplain(snap, repairs), plan.UndecidedError(failure.Incomplete, snap, repairs.Undecided[0]))
	}
	r.disputed, r.stale = slot.Set{}, nil
	r.shared.Tracker.CloseAll()
	return true, nil
}

// repairNext runs the first kind of repair that is due. The next round reads its effect.
func (r *run) repairNext(ctx context.Context, snap *topology.Snapshot, repairs plan.Repairs) error {
	if err := r.goal.RequireAsPlanned(snap, r.repairOptions(snap), repairs); err != nil {
		return err
	}
	r.noteDeadImporters(snap, repairs.Finish)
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
	return r.runWave(ctx, snap, schedule.NextWave(repairs.Finish), classic.Move, schedule.SourcesPerTarget)
}

// letGossipExplain holds back from slots with no owner, two owners or strays, which is also what
// a handover or a failover looks like to a snapshot taken in the middle of it.
func (r *run) letGossipExplain(snap *topology.Snapshot, repairs plan.Repairs) error {
	if snap == r.goal.Start {
		return nil // it is what was shown and confirmed
	}
	const lasting = 1500 * time.Millisecond
	disputed := plan.Repairs{Disown: repairs.Disown, Adopt: slices.Concat(repairs.Adopt, repairs.Undecided)}.Slots().
		Union(plan.Repairs{Gather: repairs.Gather}.Slots().Minus(r.goal.Plan.Repair))
	if !disputed.Minus(r.disputed).Empty() {
		r.disputed, r.disputedSince = disputed, time.Now()
	}
	if !disputed.Empty() && time.Since(r.disputedSince) < lasting {
		return schedule.Passingf("the nodes do not yet agree about %s", disputed.Phrase())
	}
	return nil
}

// repairOptions adds what this run knows about the keys that lie outside their nodes' slots.
func (r *run) repairOptions(snap *topology.Snapshot) plan.RepairOptions {
	options := r.goal.RepairOptions(snap)
	options.Leftovers = r.goal.Leftovers(snap, r.stale, r.shared.Ledger.InDoubt())
	known := plan.Layout{}
	for _, n := range snap.LivePrimaries() {
		first := r.goal.PrimaryAtStart(n)
		known[n.ID] = r.shared.Ledger.OpenedTowards(first.ID)
		if was := r.goal.Start.Node(n.ID); was != nil && was.RunID == n.RunID { // it has loaded no old snapshot since
			known[n.ID] = known[n.ID].Union(first.Slots, first.Foreign().Minus(options.Doubted[first.ID]))
		}
	}
	options.Trusted = options.Trusted.Plus(known)
	return options
}
