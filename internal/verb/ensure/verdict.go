package ensure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// Verdict is the state of a cluster that is as listed.
type Verdict struct {
	Check   check.Report
	Others  []*topology.Node // the members that are not listed
	Changed bool
}

// verdict leaves out the faults of unlisted members, which the operator has not asked to remove.
func verdict(ctx context.Context, s *operation.Session, p Plan, changed bool) (*operation.Change, error) {
	ofOthers := func(f health.Finding) bool {
		return f.Slots.Empty() && len(f.Nodes) > 0 && slices.Contains(topology.IDs(p.Others), f.Nodes[0])
	}
	v := &Verdict{Others: p.Others, Changed: changed}
	var patience time.Duration
	if changed { // nodes take a moment to serve after a change
		patience = s.Wait
	}
	errUnhealthy := errors.New("unhealthy")
	err := wait.Poll(ctx, patience, func() error {
		snap, findings, err := s.Cluster.Diagnose(ctx, discover.Full)
		if err == nil {
			v.Check, err = check.Judge(snap, findings.Where(func(f health.Finding) bool { return !ofOthers(f) }), check.Options{Zones: s.Zones})
		}
		if err == nil && !v.Check.Passes() {
			s.Events.Waiting(errors.New(v.Check.Findings[0].Message))
			return errUnhealthy
		}
		return err
	})
	if err != nil && !errors.Is(err, errUnhealthy) {
		return nil, err
	}
	return operation.Of(v), nil
}

// Effect is Informs.
func (*Verdict) Effect() operation.Effect { return operation.Informs }

// Matches is false, as nobody is asked about a verdict.
func (*Verdict) Matches(operation.Action) bool { return false }

// Run fails if the cluster has an error.
func (v *Verdict) Run(context.Context, *operation.Session) (bool, error) {
	if v.Check.Passes() {
		return false, nil
	}
	first := v.Check.Findings.Where(health.Finding.IsError)[0]
	return false, failure.Incomplete.Errorf("the nodes have their roles and slots, but the cluster is not healthy: %s", first.Message).Advise(first.Advice)
}
