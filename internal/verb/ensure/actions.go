package ensure

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
)

// A stage that is planned after others have run needs no second answer, though its details may
// differ from those shown: servers move emptied nodes between shards by themselves, and a reset node
// has a new id. It must remove no other node than was shown.

// Steps is a stage that changes membership and roles.
type Steps struct {
	operation.Steps
	isLater bool
}

// Moves is the stage that moves slots.
type Moves struct {
	operation.Moves
	isLater bool
}

func stages(snap *topology.Snapshot, p Plan, isLater bool) (actions []operation.Action) {
	add := func(steps []plan.Step) {
		if len(steps) > 0 {
			actions = append(actions, &Steps{operation.Steps{Snapshot: snap, List: steps}, isLater})
		}
	}
	add(p.Detach)
	add(p.Before)
	if !p.Moves.Empty() {
		again := func(migrate.Result) advice.Advice { return advice.Say("run the same command again") }
		actions = append(actions, &Moves{operation.Moves{Plan: &migrate.Prepared{Plan: p.Moves, Snapshot: p.Moving}, Preview: true, Rest: again}, isLater})
	}
	add(p.After)
	return actions
}

// Matches compares the steps.
func (a *Steps) Matches(shown operation.Action) bool {
	o, ok := shown.(*Steps)
	if !ok || !a.isLater {
		return ok && plan.SameSteps(a.List, o.List)
	}
	return !slices.ContainsFunc(a.List, func(step plan.Step) bool {
		return step.Action == plan.Remove && !slices.ContainsFunc(o.List, func(s plan.Step) bool { return s.Action == plan.Remove && s.Node == step.Node })
	})
}

// Run attaches one replica at a time, so that each is in sync before the next leaves its shard.
func (a *Steps) Run(ctx context.Context, s *operation.Session) (bool, error) {
	var joining []topology.NodeID
	for _, step := range a.List {
		if step.Action == plan.Join {
			s.Cluster.Admit(a.Snapshot.Node(step.Node))
			joining = append(joining, step.Node)
		}
	}
	runner := s.Admin()
	for rest := a.List; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Action == rest[0].Action && rest[0].Action != plan.Replicate {
			n++
		}
		if err := runner.Run(ctx, rest[:n]); err != nil {
			return true, operation.StepsStopped(err)
		}
		rest = rest[n:]
	}
	return true, operation.StepsStopped(runner.Agree(ctx, topology.Among(joining...), func(snap *topology.Snapshot) error {
		return admin.Serving(snap, joining...)
	}))
}

// Matches compares the moves.
func (a *Moves) Matches(shown operation.Action) bool {
	_, ok := shown.(*Moves)
	return ok && (a.isLater || a.Moves.Matches(shown))
}
