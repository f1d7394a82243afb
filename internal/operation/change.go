package operation

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

// Operation is a verb that changes a cluster.
type Operation interface {
	// Next reads the cluster, and returns the change that it needs after the actions that are done,
	// or nil when there is none. It changes nothing, and is called again after a prompt.
	Next(ctx context.Context, s *Session, done []Action) (*Change, error)
}

// Once is an operation with a single change.
type Once func(context.Context, *Session) (*Change, error)

// Next plans until something is done.
func (plan Once) Next(ctx context.Context, s *Session, done []Action) (*Change, error) {
	if len(done) > 0 {
		return nil, nil
	}
	return plan(ctx, s)
}

// Change is what the operator is shown and asked about.
type Change struct {
	// Actions is all that is expected to be needed. Only the first runs, as it changes what the
	// others depend on. They are planned again, and need no second answer if they come out the same.
	Actions []Action
	Risks   []advice.Risk
	// Diagnosis is the faults that the change is meant to repair. It may be nil.
	Diagnosis *Diagnosis
}

// Of is a change with these actions.
func Of(actions ...Action) *Change { return &Change{Actions: actions} }

// Diagnosis is a cluster and what is wrong with it.
type Diagnosis struct {
	Snapshot *topology.Snapshot
	Findings health.Findings
}

// Action is a piece of work with its plan and, once it has run, its result.
type Action interface {
	Effect() Effect
	// Matches reports whether an answer to the shown action holds for this one.
	Matches(shown Action) bool
	// Run does the work and verifies it. changed is false only if the cluster is certainly as it was.
	Run(context.Context, *Session) (changed bool, err error)
}

// Effect decides whether an action needs confirming, and whether a simulation runs it.
type Effect int

// The effects.
const (
	Informs Effect = iota // it only gives a verdict, in a simulation too
	Reads                 // it alters neither keys, slots nor roles
	Writes
)

// Effect is the strongest of its actions'.
func (c *Change) Effect() (effect Effect) {
	for _, a := range c.Actions {
		effect = max(effect, a.Effect())
	}
	return effect
}

func (c *Change) same(shown *Change) bool {
	return c != nil && slices.Equal(c.Risks, shown.Risks) && slices.EqualFunc(c.Actions, shown.Actions, Action.Matches)
}

// announcedBy reports whether the actions that are still to come of an approved change cover c.
func (c *Change) announcedBy(approved *Change) bool {
	return approved != nil && c.Effect() == Writes &&
		!slices.ContainsFunc(c.Risks, func(r advice.Risk) bool { return !slices.Contains(approved.Risks, r) }) &&
		!slices.ContainsFunc(c.Actions, func(a Action) bool { return a.Effect() == Writes && !slices.ContainsFunc(approved.Actions, a.Matches) })
}

// without is the change less the first action that a matches, so that no answer is used twice.
func (c *Change) without(a Action) *Change {
	rest := *c
	if i := slices.IndexFunc(c.Actions, a.Matches); i >= 0 {
		rest.Actions = slices.Delete(slices.Clone(c.Actions), i, i+1)
	}
	return &rest
}
