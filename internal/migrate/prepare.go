package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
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
	Notes     []string

	repair    plan.RepairOptions
	survey    usage.Survey
	taken     time.Time
	joining   topology.NodeID // a target that is not a member yet
	returning bool
}

// Mover prepares and runs plans on one cluster.
type Mover struct {
	Cluster *discover.Cluster
	Events  event.Observer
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
	return p, asRefusal(m.checkAndReplan(ctx, p, planner))
}

// PrepareJoining makes the checks for moves to a node that has yet to join. The result can be shown,
// but not run.
func (m Mover) PrepareJoining(ctx context.Context, before *topology.Snapshot, n *topology.Node, planner Planner) (p *Prepared, err error) {
	p = &Prepared{Snapshot: before.With(n), joining: n.ID}
	if p.Plan, err = planner(p.Snapshot, slot.Set{}); err != nil {
		return nil, err
	}
	for _, f := range guard.Blockers(p.Snapshot, health.Examine(before), p.Plan) {
		if !f.Code.MayPass() && !slices.Contains(f.Nodes, n.ID) { // the rest are looked at again after the join
			return nil, guard.Refusal(f)
		}
	}
	if err := guard.RequireChecksAllowed(p.Snapshot, p.Plan); err != nil {
		return nil, err
	}
	return p, asRefusal(m.checkAndReplan(ctx, p, planner))
}

// Same reports whether two plans make the same moves, with the same engines.
func (p *Prepared) Same(o *Prepared) bool {
	return p.Plan.Same(o.Plan) && slices.EqualFunc(p.Routes, o.Routes, func(a, b Route) bool { return a.Engine == b.Engine && a.Same(b.Move) })
}

func asRefusal(err error) error {
	if failure.KindOf(err) == failure.Incomplete {
		return failure.Refused.Wrap(err)
	}
	return err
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
	return &Prepared{Plan: p, Snapshot: snap, Notes: guard.Notes(snap, p.Moves)}, nil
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
	p.Notes = guard.Notes(p.Snapshot, p.Moves)
	for _, r := range p.Routes {
		switch to := p.Snapshot.Node(r.To); {
		case r.Engine == Classic && !guard.Exposed(p.Snapshot, to, r.Slots).Empty():
			p.Notes = append(p.Notes, guard.Exposure(p.Snapshot, to, r.Slots))
		case r.Engine == Atomic && to.Dialect == topology.RedisAtomic && to.Replication.NeedsReplicas:
			p.Notes = append(p.Notes, fmt.Sprintf("%s has min-replicas-to-write, and loses the keys of a job if a replica falls behind during it", to))
		}
	}
	p.survey = s.survey
	if err := requireRoom(p.Snapshot, p.Routes, guard.FullWhenPlanning); err != nil {
		return err
	}
	for _, move := range p.Moves {
		if err := guard.RequireSameLibraries(p.Snapshot.Node(move.From), p.Snapshot.Node(move.To)); err != nil && move.To != p.joining {
			return err
		}
	}
	if err := m.requireUsers(ctx, p.Snapshot, p.Routes); err != nil {
		return err
	}
	return m.rehearse(ctx, p)
}
