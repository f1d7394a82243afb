// Package operation is the one path that every change takes: lease, plan, show, confirm, check
// again, execute and verify.
package operation

import (
	"cmp"
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
)

// Operator is whoever watches and answers.
type Operator interface {
	Show(*Change) error
	// Approve returns an error unless the change may run. asked is true if time has passed at a prompt.
	Approve(context.Context, *Change) (asked bool, err error)
	Started(Action)
	Ended(Action, error)
}

// Report is what an operation did, whether or not it finished.
type Report struct {
	Simulated, Changed bool
	// Actions is those that ran, followed by any that were shown and not approved.
	Actions   []Action
	Risks     []advice.Risk
	Diagnosis *Diagnosis // the latest
}

// Run asks the operation for its next change until there is none. A simulation ends at the first
// one, once it has been shown.
func Run(ctx context.Context, s *Session, op Operation, operator Operator) (Report, error) {
	r := &runner{session: s, op: op, operator: operator, report: Report{Simulated: s.Simulate}}
	err := s.takeLease(ctx)
	for more := err == nil; more; more = more && err == nil {
		more, err = r.step(ctx)
	}
	if r.report.Changed { // a refusal promises that nothing has changed
		err = failure.Incomplete.Wrap(err)
	}
	return r.report, err
}

type runner struct {
	session  *Session
	op       Operation
	operator Operator
	report   Report
	approved *Change // what is left of the last change that the operator agreed to
}

func (r *runner) step(ctx context.Context) (more bool, err error) {
	const mostActions = 20_000
	if len(r.report.Actions) == mostActions {
		return false, errors.New("ctl keeps finding more to change, so it stopped")
	}
	change, err := r.op.Next(ctx, r.session, r.report.Actions)
	if err != nil || change == nil {
		return false, err
	}
	r.report.Diagnosis = cmp.Or(change.Diagnosis, r.report.Diagnosis)
	if !change.announcedBy(r.approved) {
		shown := change
		r.report.Risks = append(r.report.Risks, shown.Risks...)
		if change, err = r.confirm(ctx, shown); change == nil {
			r.report.Actions = append(r.report.Actions, shown.Actions...)
			return false, err
		}
		if r.approved == nil || change.Effect() == Writes {
			r.approved = change
		}
	}
	action := change.Actions[0]
	r.approved, r.report.Actions = r.approved.without(action), append(r.report.Actions, action)
	r.operator.Started(action)
	changed, err := action.Run(ctx, r.session)
	r.report.Changed = r.report.Changed || changed
	r.operator.Ended(action, err)
	return true, err
}

// confirm returns the change to run, which after a prompt is a fresh plan, or nil if none may run.
func (r *runner) confirm(ctx context.Context, shown *Change) (*Change, error) {
	if err := r.operator.Show(shown); err != nil || (r.session.Simulate && shown.Effect() > Informs) {
		return nil, err
	}
	if shown.Effect() < Writes {
		return shown, nil
	}
	if asked, err := r.operator.Approve(ctx, shown); err != nil {
		return nil, err
	} else if !asked {
		return shown, nil
	}
	if err := r.session.Cluster.ConfirmLease(ctx); err != nil {
		return nil, err
	}
	fresh, err := r.op.Next(ctx, r.session, r.report.Actions)
	if err != nil {
		return nil, err
	}
	if !fresh.same(shown) {
		return nil, failure.Refused.Errorf("the cluster has changed since the plan was shown, so the plan was not run").
			Next("run the command again to see the new plan")
	}
	return fresh, nil
}
