package preflight

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// planWhenHealthy gives faults that may pass a little time, such as a node that has only just joined.
func (c Checker) planWhenHealthy(ctx context.Context, planner Planner) (*Prepared, error) {
	const forGossip, forStartup = 2 * time.Second, 10 * time.Second
	for start := time.Now(); ; {
		snap, err := c.Cluster.Snapshot(ctx, c.Depth())
		if err != nil {
			return nil, err
		}
		findings := health.Examine(snap)
		p := &Prepared{Snapshot: snap, Taken: time.Now()}
		var patience time.Duration
		if p.Plan, err = planner(snap, slot.Set{}); err != nil {
			if failure.KindOf(err) == failure.Refused && len(findings.With(health.UncoveredSlot, health.DoubleOwner)) > 0 {
				patience = forGossip
			}
		} else if blockers := guard.Blockers(snap, findings, p.Plan); len(blockers) == 0 {
			return p, guard.RequireChecksAllowed(snap, p.Plan)
		} else {
			first := blockers[0]
			err = guard.Refusal(first)
			starting := first.Code == health.ClusterDown && len(findings.With(health.NodeDown, health.NodeFrozen, health.UncoveredSlot)) == 0
			if starting || first.Code == health.ReplicaLinkDown || first.Code == health.NodeLoading {
				patience = forStartup
			} else if first.Code.MayPass() {
				patience = forGossip
			}
		}
		if time.Since(start) >= patience {
			return nil, err
		}
		c.Events.Waiting(err)
		if err := wait.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// RequireStill tells slots that a dead run left open from ones that another tool is moving right now.
func (c Checker) RequireStill(ctx context.Context, snap *topology.Snapshot) error {
	if snap.Open().Empty() {
		return nil
	}
	var unread atomic.Pointer[error]
	activity := func() []string {
		return wait.All(snap.LivePrimaries(), func(n *topology.Node) string {
			status, err := c.Cluster.To(n).Status(ctx)
			var calls int64
			if err == nil {
				calls, err = c.Cluster.To(n).MigrateCalls(ctx)
			}
			if err != nil {
				unread.Store(&err)
				return ""
			}
			return fmt.Sprint(calls, status.View.Me().Marked())
		})
	}
	// A dead run's last requests may still be landing, so only lasting activity counts.
	const looks, betweenLooks = 3, 120 * time.Millisecond
	last := activity()
	for range looks {
		if err := wait.Sleep(ctx, betweenLooks); err != nil {
			return err
		}
		now := activity()
		if err := unread.Load(); err != nil {
			return failure.Refused.Errorf("cannot tell whether another tool is moving the open slots: %w", *err).Run("check")
		}
		if slices.Equal(now, last) {
			return nil
		}
		last = now
	}
	return failure.Refused.Errorf("%w right now", schedule.ErrOtherTool).Advise(schedule.AdviceOtherTool)
}
