// Package preflight does all that comes before a run: it plans once the cluster is healthy, measures
// the keys, picks the engines, and rehearses.
package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/bigkey"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
)

// Planner is a verb's pure plan. Where it has a choice, it leaves the pinned slots where they are.
type Planner func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error)

// Route is a move with what it will carry, and how.
type Route struct {
	plan.Move
	Keys, Bytes int64
	Engine      engine.Kind
	Why         engine.Reason
}

// Prepared is a plan that has passed every check.
type Prepared struct {
	plan.Plan
	Snapshot  *topology.Snapshot
	Routes    []Route
	Oversized []guard.Oversized // keys whose slots the plan has avoided
	Notes     []string
	Eviction  guard.Eviction
	Expected  time.Duration // how long the moves may take; 0 if they were not measured

	// What a run needs besides.
	RepairOptions plan.RepairOptions
	Survey        usage.Survey
	Taken         time.Time // when Snapshot was read

	joining topology.NodeID // a target that is not a member yet
}

// Checker prepares plans for one cluster.
type Checker struct {
	Cluster *discover.Cluster
	Events  event.Observer
	Options schedule.Options
	// ReadOnly keeps it from the checks that take a write command.
	ReadOnly bool
}

func (c Checker) destinations(snap *topology.Snapshot) destination.Checker {
	return destination.Checker{Pool: c.Cluster.Pool, Snapshot: snap, ReadOnly: c.ReadOnly}
}

// Depth is how deep the snapshots for planning may go.
func (c Checker) Depth() discover.Depth {
	if c.ReadOnly {
		return discover.Full
	}
	return discover.Revealed
}

// Prepare observes, plans, and checks that the plan can run safely. It changes nothing.
func (c Checker) Prepare(ctx context.Context, planner Planner) (*Prepared, error) {
	p, err := c.planWhenHealthy(ctx, planner)
	if err != nil {
		return nil, err
	}
	return p, asRefusal(c.checkAndReplan(ctx, p, planner))
}

// PrepareJoining makes the checks for moves to a node that has yet to join. The result can be shown,
// but not run.
func (c Checker) PrepareJoining(ctx context.Context, before *topology.Snapshot, n *topology.Node, planner Planner) (p *Prepared, err error) {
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
	return p, asRefusal(c.checkAndReplan(ctx, p, planner))
}

// PrepareFixed checks a plan that is already made, without waiting for the cluster to be healthy.
func (c Checker) PrepareFixed(ctx context.Context, snap *topology.Snapshot, fixed plan.Plan) (*Prepared, error) {
	p := &Prepared{Plan: fixed, Snapshot: snap}
	return p, c.checkAndReplan(ctx, p, func(*topology.Snapshot, slot.Set) (plan.Plan, error) { return fixed, nil })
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

func (c Checker) checkAndReplan(ctx context.Context, p *Prepared, planner Planner) (err error) {
	if err := c.RequireStill(ctx, p.Snapshot); err != nil {
		return err
	}
	rp := newRoutePlanner(c, p.Snapshot)
	var pinned slot.Set
	var big bigkey.Verdict
	for {
		if p.Routes, err = rp.assess(ctx, p.Moves); err != nil {
			return err
		}
		if big, err = rp.bigKeys(ctx, p.Routes); err != nil {
			return err
		}
		blocked := big.Blocked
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
	p.Notes = append(guard.Notes(p.Snapshot, p.Moves), bigKeyNotes(big)...)
	var transfers []schedule.Transfer
	for _, r := range p.Routes {
		transfers = append(transfers, schedule.Transfer{From: r.From, To: r.To, Keys: r.Keys, Bytes: r.Bytes, Engine: r.Engine})
		switch to := p.Snapshot.Node(r.To); {
		case r.Engine == engine.Classic && !guard.Exposed(p.Snapshot, to, r.Slots).Empty():
			p.Notes = append(p.Notes, guard.Exposure(p.Snapshot, to, r.Slots))
		case r.Engine == engine.Atomic && to.Dialect == topology.RedisAtomic && to.Replication.NeedsReplicas:
			p.Notes = append(p.Notes, fmt.Sprintf("%s has min-replicas-to-write, and loses the keys of a job if a replica falls behind during it", to))
		}
	}
	p.Eviction = expectedEviction(p.Snapshot, p.Routes)
	p.Expected = c.Options.Duration(transfers)
	if p.Survey = rp.survey; rp.averaged {
		p.Notes = append(p.Notes, "MEMORY USAGE is not available, so each key is taken to have the average size of its node's")
	}
	if err := requireRoom(p.Snapshot, p.Routes, guard.FullWhenPlanning); err != nil {
		return err
	}
	for _, move := range p.Moves {
		if err := guard.RequireSameLibraries(p.Snapshot.Node(move.From), p.Snapshot.Node(move.To)); err != nil && move.To != p.joining {
			return err
		}
	}
	if err := c.requireUsers(ctx, p.Snapshot, p.Routes); err != nil {
		return err
	}
	return c.rehearse(ctx, p)
}
