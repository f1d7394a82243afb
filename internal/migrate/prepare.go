package migrate

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/guard"
	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/usage"
)

// Planner is a verb's pure plan. Where it has a choice, it leaves the pinned slots where they are.
type Planner func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error)

// Route is a move with what it will carry, and how.
type Route struct {
	plan.Move
	Keys, Bytes int64
	Engine      Engine
	Why         string // the reason for the engine
}

// Prepared is a plan that has passed every check.
type Prepared struct {
	plan.Plan
	Snapshot  *topology.Snapshot
	Routes    []Route
	Oversized []guard.Oversized // keys whose slots the plan has avoided

	repair plan.RepairOptions
	survey usage.Survey
	taken  time.Time
}

// Mover prepares and runs plans on one cluster.
type Mover struct {
	Cluster *discover.Cluster
	Events  Events
	Options
	// ReadOnly keeps Prepare from the checks that take a write command.
	ReadOnly bool
}

// Depth is how deep the snapshots for planning may go.
func (m Mover) Depth() discover.Depth {
	if m.ReadOnly {
		return discover.Full
	}
	return discover.Revealed
}

// Prepare observes, plans, and checks that the plan can run safely. It changes nothing.
func (m Mover) Prepare(ctx context.Context, planner Planner) (*Prepared, error) {
	p, err := m.planWhenHealthy(ctx, planner)
	if err != nil {
		return nil, err
	}
	if err := m.checkAndReplan(ctx, p, planner); err != nil {
		if failure.KindOf(err) == failure.Incomplete {
			err = failure.Refused.Wrap(err)
		}
		return nil, err
	}
	return p, nil
}

// PrepareOffline plans from a listing, which allows only the checks on its flags and marks. The result has no routes.
func PrepareOffline(snap *topology.Snapshot, planner Planner) (*Prepared, error) {
	p, err := planner(snap, slot.Set{})
	if err != nil {
		return nil, err
	}
	if blockers := guard.Blockers(snap, health.Examine(snap), p); len(blockers) > 0 {
		return nil, guard.Refusal(blockers[0])
	}
	return &Prepared{Plan: p, Snapshot: snap}, nil
}

func (m Mover) checkAndReplan(ctx context.Context, p *Prepared, planner Planner) (err error) {
	if err := m.RequireStill(ctx, p.Snapshot); err != nil {
		return err
	}
	s := newSurveyor(m, p.Snapshot)
	var pinned slot.Set
	for {
		if p.Routes, err = s.assess(ctx, p.Moves); err != nil {
			return err
		}
		blocked := s.oversized(p.Routes)
		if len(blocked) == 0 {
			break
		}
		before := pinned
		for _, o := range blocked {
			if !pinned.Has(o.Slot) {
				pinned, p.Oversized = pinned.Union(slot.Of(o.Slot)), append(p.Oversized, o)
			}
		}
		if pinned.Equal(before) { // the planner has no other choice; otherwise pinned grows, which ends the loop
			return guard.OversizedError(failure.Refused, blocked)
		}
		if p.Plan, err = planner(p.Snapshot, pinned); err != nil {
			return err
		}
	}
	for _, r := range p.Routes {
		if to := p.Snapshot.Node(r.To); r.Engine == Classic && !guard.Exposed(p.Snapshot, to, r.Slots).Empty() {
			m.Events.Notice(guard.Exposure(p.Snapshot, to, r.Slots))
		}
	}
	p.survey = s.survey
	if err := requireRoom(p.Snapshot, p.Routes, guard.FullWhenPlanning); err != nil {
		return err
	}
	for _, move := range p.Moves {
		if err := guard.RequireSameLibraries(p.Snapshot.Node(move.From), p.Snapshot.Node(move.To)); err != nil {
			return err
		}
	}
	return m.rehearse(ctx, p)
}
