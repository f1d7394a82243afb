package preflight

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/usage"
)

// Obstacle is why half-moved slots cannot go forwards.
type Obstacle struct {
	Slots slot.Set
	Err   error
	// Reversible is true if rolling the move back would get round it.
	Reversible bool
}

// PreparedRepair is a repair of every slot that can have one.
type PreparedRepair struct {
	*Prepared
	Repairs plan.Repairs
	// Undone is half-moved slots that stay with their owner, and Held those that stay open.
	Undone, Held []Obstacle
}

// PrepareRepair plans the repair of every slot. A half-moved one that its target cannot take stays
// with its owner if no key has left yet, and otherwise stays open. rollBack undoes every half-moved
// slot, which only the operator may ask for: an owner takes keys back only once it has stopped
// sending clients after them.
func (c Checker) PrepareRepair(ctx context.Context, snap *topology.Snapshot, options plan.RepairOptions, rollBack bool) (r PreparedRepair, err error) {
	c.Options.Engine, options.Leftovers = engine.Classic, plan.Leftovers(snap)
	rp := newRoutePlanner(c, snap)
	scope := slot.All()
	for _, move := range plan.Repair(snap, scope, options).Finish {
		obstacles := []Obstacle{{Slots: move.Slots, Err: errors.New("--roll-back was given")}}
		if !rollBack {
			if obstacles, err = rp.obstaclesTo(ctx, move); err != nil {
				return r, err
			}
		}
		for _, o := range obstacles {
			held := o.Slots.Intersect(slot.KeysOf(snap.Node(move.To).SlotKeys))
			if !rollBack && !held.Empty() {
				reversible := rp.requireTransfer(ctx, snap.Node(move.To), snap.Node(move.From)) == nil
				r.Held, scope, o.Slots = append(r.Held, Obstacle{held, o.Err, reversible}), scope.Minus(held), o.Slots.Minus(held)
			}
			if !o.Slots.Empty() {
				r.Undone, options.Backwards = append(r.Undone, o), options.Backwards.Union(o.Slots)
			}
		}
	}
	for _, g := range plan.Repair(snap, scope, options).Gather {
		if err = rp.checker.destinations(snap).RequireWritable(ctx, snap.Node(g.From)); err == nil && !g.Stale {
			err = rp.requireTransfer(ctx, snap.Node(g.From), snap.Node(g.To))
		}
		if failure.KindOf(err) == failure.Refused {
			r.Held, scope = append(r.Held, Obstacle{Slots: g.Slots, Err: err}), scope.Minus(g.Slots)
		} else if err != nil {
			return r, err
		}
	}
	for i := range r.Undone {
		r.Undone[i].Slots = r.Undone[i].Slots.Intersect(scope)
	}
	r.Undone = slices.DeleteFunc(r.Undone, func(o Obstacle) bool { return o.Slots.Empty() })
	r.Repairs = plan.Repair(snap, scope, options)
	if r.Repairs.Slots().Empty() {
		return r, nil
	}
	r.Prepared = &Prepared{Snapshot: snap, RepairOptions: options, Survey: rp.survey, Taken: time.Now()}
	moves := slices.Clone(r.Repairs.Finish)
	for _, g := range r.Repairs.Gather {
		moves = append(moves, g.Move)
	}
	for _, move := range moves {
		from := snap.Node(move.From)
		keys := from.KeysIn(move.Slots)
		r.Routes = append(r.Routes, Route{Move: move, Keys: keys, Bytes: keys * usage.AverageKey(from.Vitals), Engine: engine.Classic})
	}
	r.Eviction = expectedEviction(snap, r.Routes)
	r.Plan, err = plan.Towards(snap, r.Repairs.After(snap), r.Repairs.Slots())
	return r, err
}

func (rp *routePlanner) requireTransfer(ctx context.Context, from, to *topology.Node) error {
	if err := rp.checker.destinations(rp.snap).RequireStorage(ctx, from, to); err != nil {
		return err
	}
	return rp.requireClassic(ctx, from, to)
}

func (rp *routePlanner) obstaclesTo(ctx context.Context, move plan.Move) (obstacles []Obstacle, err error) {
	var routes []Route
	if from := rp.snap.Node(move.From); !from.StateOK { // it would not say how large its keys are; the run measures them
		err = rp.requireTransfer(ctx, from, rp.snap.Node(move.To))
	} else if routes, err = rp.assess(ctx, []plan.Move{move}); err == nil {
		err = requireRoom(rp.snap, routes, guard.FullWhenOpening)
	}
	if failure.KindOf(err) == failure.Refused {
		return []Obstacle{{Slots: move.Slots, Err: err}}, nil
	}
	if err != nil {
		return nil, err
	}
	big, err := rp.bigKeys(ctx, routes)
	for _, o := range big.Blocked {
		obstacles = append(obstacles, Obstacle{Slots: slot.Of(o.Slot), Err: guard.OversizedError(failure.Refused, []guard.Oversized{o})})
	}
	return obstacles, err
}
