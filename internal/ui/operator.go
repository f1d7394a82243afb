package ui

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/operation"
)

// Operator shows an operation's changes and asks about them.
type Operator struct {
	UI            *UI
	Yes, Simulate bool
	// SavePlan, if not nil, is given the first plan of moves. It returns the file's name.
	SavePlan func(content []byte) (string, error)

	started bool
}

// ExpectChanges gives a command that ends before its operation does the field that scripts read.
func (u *UI) ExpectChanges() { u.setReport(changesJSON{}) }

// Show prints a plan.
func (o *Operator) Show(c *operation.Change) error {
	u := o.UI
	u.Idle()
	if c.Diagnosis != nil {
		if !o.started {
			u.findings(c.Diagnosis.Snapshot, c.Diagnosis.Findings.Where(health.Finding.IsError))
		}
		u.Say("Plan:")
	}
	for i, action := range c.Actions {
		if i > 0 && c.Diagnosis == nil {
			u.Say("Then:")
		}
		u.plan(action, o.Simulate || (!o.Yes && action.Effect() == operation.Writes))
		if err := o.save(operation.MovesOf(action)); err != nil {
			return err
		}
	}
	if c.Diagnosis != nil {
		u.hiddenKeys(c.Diagnosis.Snapshot)
	}
	for _, risk := range c.Risks {
		u.aside(string(risk))
	}
	if o.Simulate && c.Effect() > operation.Informs {
		u.Say("Simulated: nothing was changed.")
	}
	return nil
}

func (o *Operator) save(m *operation.Moves) error {
	if m == nil || o.SavePlan == nil {
		return nil
	}
	encoded, err := json.MarshalIndent(planJSONOf(m.Plan, m.Load), "", "  ")
	if err != nil {
		return err
	}
	path, err := o.SavePlan(append(encoded, '\n'))
	if o.SavePlan = nil; err == nil {
		o.UI.Say("Saved the plan. To run it:")
		o.UI.Line("  %s", text.Shell("ctl", "apply", path))
	}
	return err
}

// Approve asks, unless the answer was given on the command line.
func (o *Operator) Approve(ctx context.Context, c *operation.Change) (asked bool, err error) {
	nothing := map[bool]string{false: "nothing", true: "nothing more"}[o.started]
	switch {
	case o.Yes, o.UI.IsRedisCLI() && c.Diagnosis != nil && !slices.ContainsFunc(c.Actions, mayLoseData):
		return false, nil
	case !o.UI.CanAsk():
		return false, failure.Refused.Errorf("there is no terminal to confirm on, so %s was changed", nothing).Next("add --yes to go ahead, or --simulate to only look")
	}
	answer, err := o.UI.Ask(ctx, "Go ahead? Type yes:")
	if err != nil {
		unanswered := failure.Refused.Errorf("%s was changed: %w", nothing, err)
		if ctx.Err() != nil { // Ctrl-C is an answer
			return true, unanswered
		}
		return true, unanswered.Next("add --yes to go ahead without being asked")
	}
	if !strings.EqualFold(answer, "yes") && !strings.EqualFold(answer, "y") {
		return true, failure.Refused.Errorf("declined, so %s was changed", nothing)
	}
	return true, nil
}

// mayLoseData is the only part of a fix that redis-cli asks about: who takes slots with no live owner.
func mayLoseData(a operation.Action) bool {
	if steps := operation.StepsOf(a); steps != nil {
		return slices.ContainsFunc(steps.List, func(s plan.Step) bool { return s.LosesData })
	}
	repair, ok := a.(*fix.Repair)
	return ok && len(repair.Repairs.Adopt) > 0
}

// Started prepares for a run that is abandoned at a second signal, and so gives no report.
func (o *Operator) Started(action operation.Action) {
	if o.started = true; action.Effect() == operation.Writes {
		o.UI.setReport(changesJSON{Changed: true})
	}
	o.UI.rollStarted(action)
	if o.UI.IsRedisCLI() {
		o.UI.redisCLIStarted(action)
	}
}

// Ended prints an action's result.
func (o *Operator) Ended(action operation.Action, err error) {
	o.UI.Idle()
	o.UI.result(action, err == nil)
	if o.UI.IsRedisCLI() {
		o.UI.redisCLIEnded(action, err)
	}
}
