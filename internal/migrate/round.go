package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// round does the next thing that a snapshot calls for. It is done only when there is nothing,
// so the round that ends a run is its verification.
func (r *run) round(ctx context.Context, snap *topology.Snapshot) (done bool, err error) {
	if err := r.lost.first(); err != nil {
		return false, err
	}
	if whole, err := r.makeWhole(ctx, snap, r.scope); !whole {
		return false, err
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

// makeWhole works towards each of the slots having one owner, with all its keys and no move under way.
func (r *run) makeWhole(ctx context.Context, snap *topology.Snapshot, slots slot.Set) (whole bool, err error) {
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
	if len(repairs.Undecided) > 0 {
		// A node that is still deleting the keys of a slot that it has lost looks the same for a moment.
		return false, cmp.Or(r.letGossipExplain(snap, repairs), plan.UndecidedError(failure.Incomplete, snap, repairs.Undecided[0]))
	}
	r.strange, r.stale = slot.Set{}, nil
	r.tracker.closeAll()
	return true, nil
}

// mend runs the first kind of repair that is due. The next round reads its effect.
func (r *run) mend(ctx context.Context, snap *topology.Snapshot, repairs plan.Repairs) error {
	if err := r.requireOnCourse(snap, r.repairOptions(snap), repairs.Finish); err != nil {
		return err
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
	if snap == r.start {
		return nil // it is what was shown and confirmed
	}
	const lasting = 1500 * time.Millisecond
	strange := plan.Repairs{Disown: repairs.Disown, Adopt: slices.Concat(repairs.Adopt, repairs.Undecided)}.Slots().
		Union(plan.Repairs{Gather: repairs.Gather}.Slots().Minus(r.Repair))
	if !strange.Minus(r.strange).Empty() {
		r.strange, r.strangeFrom = strange, time.Now()
	}
	if !strange.Empty() && time.Since(r.strangeFrom) < lasting {
		return passingf("nodes differ about %s", strange.Phrase())
	}
	return nil
}

// repairOptions adds what this run knows about the keys that lie outside their nodes' slots.
func (r *run) repairOptions(snap *topology.Snapshot) plan.RepairOptions {
	options := r.course.repairOptions(snap)
	options.Leftovers = r.leftovers(snap, r.stale, r.ledger.InDoubt())
	known := plan.Layout{}
	for _, n := range snap.LivePrimaries() {
		first := r.origin(n)
		known[n.ID] = r.ledger.OpenedTowards(first.ID)
		if was := r.start.Node(n.ID); was != nil && was.RunID == n.RunID { // it has loaded no old snapshot since
			known[n.ID] = known[n.ID].Union(first.Slots, first.Foreign().Minus(options.Doubted[first.ID]))
		}
	}
	options.Trusted = options.Trusted.Plus(known)
	return options
}
