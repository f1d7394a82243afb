// Package migrate runs a plan of slot moves in rounds: it reads what is left to do, repairs, hands
// waves of moves to an engine, and verifies the result.
package migrate

import (
	"context"

	"github.com/ctl/ctl/internal/migrate/preflight"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
)

// The types that callers need from the packages below.
type (
	// Options is how to move.
	Options = schedule.Options
	// Engine is a way to move slots.
	Engine = engine.Kind
	// Planner is a verb's pure plan.
	Planner = preflight.Planner
	// Prepared is a plan that has passed every check.
	Prepared = preflight.Prepared
	// PreparedRepair is a repair of every slot that can have one.
	PreparedRepair = preflight.PreparedRepair
	// Obstacle is why half-moved slots cannot go forwards.
	Obstacle = preflight.Obstacle
	// Route is a move with what it will carry, and how.
	Route = preflight.Route
)

// The engines.
const (
	Auto    = engine.Auto
	Classic = engine.Classic
	Atomic  = engine.Atomic
)

// Mover prepares and runs plans on one cluster.
type Mover struct {
	Cluster *discover.Cluster
	Events  event.Observer
	Options Options
	// ReadOnly keeps Prepare from the checks that take a write command.
	ReadOnly bool
}

func (m Mover) checker() preflight.Checker { return preflight.Checker(m) }

// Depth is how deep the snapshots for planning may go.
func (m Mover) Depth() discover.Depth { return m.checker().Depth() }

// Prepare observes, plans, and checks that the plan can run safely. It changes nothing.
func (m Mover) Prepare(ctx context.Context, planner Planner) (*Prepared, error) {
	return m.checker().Prepare(ctx, planner)
}

// PrepareJoining makes the checks for moves to a node that has yet to join.
func (m Mover) PrepareJoining(ctx context.Context, before *topology.Snapshot, n *topology.Node, planner Planner) (*Prepared, error) {
	return m.checker().PrepareJoining(ctx, before, n, planner)
}

// PrepareRepair plans the repair of every slot.
func (m Mover) PrepareRepair(ctx context.Context, snap *topology.Snapshot, options plan.RepairOptions, rollBack bool) (PreparedRepair, error) {
	return m.checker().PrepareRepair(ctx, snap, options, rollBack)
}

// RequireStill tells slots that a dead run left open from ones that another tool is moving right now.
func (m Mover) RequireStill(ctx context.Context, snap *topology.Snapshot) error {
	return m.checker().RequireStill(ctx, snap)
}

// PrepareOffline plans from a listing.
func PrepareOffline(snap *topology.Snapshot, planner Planner) (*Prepared, error) {
	return preflight.PrepareOffline(snap, planner)
}
