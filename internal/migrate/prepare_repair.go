package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/guard"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

// Obstacle is why half-moved slots cannot go forwards.
type Obstacle struct {
	Slots slot.Set
	Err   error
}

// PreparedRepair is a repair of every slot that can have one.
type PreparedRepair struct {
	*Prepared
	Repairs plan.Repairs
	// Undone is half-moved slots that stay with their owner, and Held those that stay open.
	Undone, Held []Obstacle
}

// PrepareRepair plans the repair of every slot. One that its target cannot take stays with its
// owner if no key has left yet. Otherwise it stays open, unless the operator asks to roll back:
// an owner takes keys back only once it has stopped sending clients after them.
func (m Mover) PrepareRepair(ctx context.Context, snap *topology.Snapshot, options plan.RepairOptions, rollBack bool) (r PreparedRepair, err error) {
	m.Engine, options.Leftovers = Classic, plan.Leftovers(snap)
	s := newSurveyor(m, snap)
	scope := slot.All()
	for _, move := range plan.Repair(snap, scope, options).Finish {
		obstacles, err := s.obstaclesTo(ctx, move)
		if err != nil {
			return r, err
		}
		for _, o := range obstacles {
			held := o.Slots.Intersect(slot.KeysOf(snap.Node(move.To).SlotKeys))
			if !rollBack && !held.Empty() {
				r.Held, scope, o.Slots = append(r.Held, Obstacle{held, o.Err}), scope.Minus(held), o.Slots.Minus(held)
			}
			if !o.Slots.Empty() {
				r.Undone, options.Backwards = append(r.Undone, o), options.Backwards.Union(o.Slots)
			}
		}
	}
	r.Repairs = plan.Repair(snap, scope, options)
	if r.Repairs.Slots().Empty() {
		return r, nil
	}
	r.Prepared = &Prepared{Snapshot: snap, repair: options, survey: s.survey, taken: time.Now()}
	moves := slices.Clone(r.Repairs.Finish)
	for _, g := range r.Repairs.Gather {
		moves = append(moves, g.Move)
	}
	for _, move := range moves {
		r.Routes = append(r.Routes, Route{Move: move, Keys: snap.Node(move.From).KeysIn(move.Slots), Engine: Classic})
	}
	r.Plan, err = plan.Towards(snap, r.Repairs.After(snap), r.Repairs.Slots())
	return r, err
}

func (s *surveyor) obstaclesTo(ctx context.Context, move plan.Move) (obstacles []Obstacle, err error) {
	if !s.snap.Node(move.From).StateOK {
		return nil, nil // it would not say how large its keys are; the run's own guards still apply
	}
	routes, err := s.assess(ctx, []plan.Move{move})
	if err == nil {
		err = requireRoom(s.snap, routes, guard.FullWhenOpening)
	}
	if failure.KindOf(err) == failure.Refused {
		return []Obstacle{{move.Slots, err}}, nil
	}
	for _, o := range s.oversized(routes) {
		obstacles = append(obstacles, Obstacle{slot.Of(o.Slot), guard.OversizedError(failure.Refused, []guard.Oversized{o})})
	}
	return obstacles, err
}
