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
		case err == nil && !report.Passes():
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

func once(ctx context.Context, c *discover.Cluster, o Options) (Report, error) {
	snap, findings, err := c.Diagnose(ctx, discover.Full)
	if err != nil {
		return Report{}, err
	}
	if len(findings.With(health.OpenSlot, health.RunningMigration)) > 0 {
		// A user who may not list clients gets the findings without this explanation.
		if holder, _ := c.Holder(ctx, snap.LivePrimaries()); holder != "" {
			findings = append(findings, health.New(health.RunInProgress, nil, slot.Set{},
				fmt.Sprintf("%s is changing the cluster, and its open slots will close by themselves", holder), advice.Run("check", "--wait", "10m")))
		}
	}
	return Judge(snap, findings, o)
}
