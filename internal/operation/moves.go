package operation

import (
	"context"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/plan"
)

// Moves is an action that moves slots.
type Moves struct {
	Plan *migrate.Prepared
	Load *plan.Load // what the plan balances, if that is not slots
	// Preview marks a plan for a node that has yet to join, whose engines are not certain.
	Preview bool
	// Rest is the command that finishes a run that stopped.
	Rest   func(migrate.Result) advice.Advice
	Result *migrate.Result // nil until it has run
}

// MovesOf is the moves of an action, or nil if it is of another kind.
func MovesOf(a Action) *Moves {
	if has, ok := a.(interface{ moves() *Moves }); ok {
		return has.moves()
	}
	return nil
}

func (a *Moves) moves() *Moves { return a }

// Prepare plans moves, and makes every check that the session allows.
func (s *Session) Prepare(ctx context.Context, planner migrate.Planner) (*migrate.Prepared, error) {
	if s.Listing != nil {
		return migrate.PrepareOffline(s.Listing, planner)
	}
	return s.Mover().Prepare(ctx, planner)
}

// Effect is Informs for an empty plan.
func (a *Moves) Effect() Effect {
	if a.Plan.Empty() {
		return Informs
	}
	return Writes
}

// Matches compares the moves and their engines.
func (a *Moves) Matches(shown Action) bool {
	o := MovesOf(shown)
	return o != nil && (a.Plan.Same(o.Plan) || (o.Preview && a.Plan.Plan.Same(o.Plan.Plan)))
}

// Run moves the slots and accounts for their keys.
func (a *Moves) Run(ctx context.Context, s *Session) (bool, error) {
	if a.Plan.Empty() {
		return false, nil
	}
	result, err := s.Mover().Run(ctx, a.Plan)
	if a.Result = &result; err != nil {
		return result.Keys > 0 || !result.Left.Equal(a.Plan.Scope()) || !a.Plan.Repair.Empty(), Stopped(err, a.Rest(result))
	}
	return true, nil
}
