package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// Run checks a listing once, and a live cluster until it passes or the wait is over.
func (o Options) Run(ctx context.Context, s *operation.Session) (report Report, err error) {
	if o.Zones = s.Zones; s.Listing != nil {
		return Judge(s.Listing, health.Examine(s.Listing), o)
	}
	errFailing := errors.New("failing")
	outcome := wait.Poll(ctx, o.Wait, func() error {
		switch report, err = once(ctx, s.Cluster, o); {
		case failure.KindOf(err) == failure.Unreachable:
			s.Events.Waiting(err)
			return errFailing
		case err == nil && (!report.Passes() || len(report.Findings.With(health.RunInProgress)) > 0):
			s.Events.Waiting(errors.New(report.Findings[0].Message))
			return errFailing
		}
		return nil
	})
	if !errors.Is(outcome, errFailing) {
		err = cmp.Or(outcome, err)
	}
	return report, err
}

// once looks a second time at open slots that no run has announced, as one may just have ended.
func once(ctx context.Context, c *discover.Cluster, o Options) (Report, error) {
	var moving slot.Set
	for look := 0; ; look++ {
		snap, findings, err := c.Diagnose(ctx, discover.Full)
		if err != nil {
			return Report{}, err
		}
		if len(findings.With(health.OpenSlot, health.RunningMigration)) > 0 && !o.OpenSlotsFail {
			announced, other := c.Moving(ctx, snap.LivePrimaries())
			moving = moving.Union(announced)
			findings = Excuse(findings, moving, other)
		}
		if look > 0 || o.OpenSlotsFail || len(findings.With(health.OpenSlot)) < findings.Count(health.Error) || findings.Status() != health.Error {
			return Judge(snap, findings, o)
		}
	}
}

// Excuse replaces the findings that are only a live run at work.
func Excuse(findings health.Findings, moving slot.Set, by discover.OtherRun) health.Findings {
	if moving.Empty() {
		return findings
	}
	findings = findings.Where(func(f health.Finding) bool {
		return (f.Code != health.OpenSlot && f.Code != health.ReplicaOpenSlot) || !f.Slots.Minus(moving).Empty()
	})
	return append(findings, health.New(health.RunInProgress, nil, moving,
		fmt.Sprintf("%s is moving %s, and closes those that it opens", cmp.Or(by.String(), "ctl"), moving.Phrase()),
		advice.Say("wait for it").Run("check", "--wait", "10m")))
}
