package operation

import (
	"context"
	"errors"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

// Steps is an action that changes membership and roles. Verbs embed it to add a check at the end.
type Steps struct {
	Snapshot *topology.Snapshot
	List     []plan.Step
	// Preview marks steps that were planned ahead of a move, which may yet change their peers.
	Preview bool
	// OneAtATime lets each replica get in sync before the next leaves its shard.
	OneAtATime bool
	// Rest is the command that goes on after a failure, if that is not the same one.
	Rest advice.Advice
}

// StepsOf is the steps of an action, or nil if it is of another kind.
func StepsOf(a Action) *Steps {
	if has, ok := a.(interface{ steps() *Steps }); ok {
		return has.steps()
	}
	return nil
}

func (a *Steps) steps() *Steps { return a }

// Effect is Reads for no steps, as their result may still need verifying.
func (a *Steps) Effect() Effect {
	if len(a.List) == 0 {
		return Reads
	}
	return Writes
}

// Matches compares the steps.
func (a *Steps) Matches(shown Action) bool {
	o := StepsOf(shown)
	if o == nil || !o.Preview {
		return o != nil && plan.SameSteps(a.List, o.List)
	}
	return !slices.ContainsFunc(a.List, func(step plan.Step) bool {
		return !slices.ContainsFunc(o.List, func(p plan.Step) bool { return p.Action == step.Action && p.Node == step.Node })
	})
}

// Run does the steps.
func (a *Steps) Run(ctx context.Context, s *Session) (bool, error) { return a.RunThen(ctx, s, nil) }

// RunThen does the steps, and then verify, if there is one.
func (a *Steps) RunThen(ctx context.Context, s *Session, verify func(admin.Admin) error) (changed bool, err error) {
	together := max(len(a.List), 1)
	if a.OneAtATime {
		together = 1
	}
	for steps := range slices.Chunk(a.List, together) {
		if err = s.Admin().Run(ctx, steps); err != nil {
			break
		}
	}
	if err == nil && verify != nil {
		err = verify(s.Admin())
	}
	if err != nil && a.Rest.Command != nil {
		return len(a.List) > 0, Stopped(err, a.Rest)
	}
	return len(a.List) > 0, StepsStopped(err)
}

// StepsStopped explains a failure in the middle of membership changes, all of which can be resumed.
func StepsStopped(err error) error {
	if err == nil {
		return nil
	}
	stopped := failure.Incomplete.Errorf("%w", err)
	if next := failure.AdviceOf(err); next.Text != "" {
		return stopped.Advise(next)
	}
	if _, blind := errors.AsType[*admin.Disagreement](err); blind {
		return stopped.Next("check that each node can reach the others' cluster bus ports (client port + 10000 unless set) and, with TLS, " +
			"that their certificates also allow client authentication; then run the same command again")
	}
	return stopped.Next("the logs of those nodes may say why; then run the same command again, which continues where it stopped")
}

// Stopped explains an action that ended early. rest is the command that finishes it.
func Stopped(err error, rest advice.Advice) error {
	if rest.Command != nil {
		rest.Text = "to do the rest"
	}
	return failure.Incomplete.Errorf("%w", err).Advise(failure.AdviceOf(err).Then(rest))
}
