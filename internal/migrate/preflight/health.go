package preflight

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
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
