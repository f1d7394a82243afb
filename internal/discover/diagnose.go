package discover

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/topology"
)

// Diagnose takes a snapshot and examines it. A finding that gossip or a passing move could
// explain counts only if every look for a while repeats it.
func (c *Cluster) Diagnose(ctx context.Context, depth Depth) (*topology.Snapshot, health.Findings, error) {
	const lasting, betweenLooks = 2 * time.Second, 200 * time.Millisecond
	var suspects health.Findings
	var since time.Time
	for look := 0; ; look++ {
		snap, err := c.Snapshot(ctx, depth)
		if err != nil {
			return nil, nil, err
		}
		findings := health.Examine(snap)
		if look == 0 {
			suspects, since = findings, time.Now()
		}
		suspects = findings.Where(func(f health.Finding) bool { return f.Code.MayPass() && slices.ContainsFunc(suspects, f.Repeats) })
		confirmed := findings.Where(func(f health.Finding) bool { return !f.Code.MayPass() || slices.ContainsFunc(suspects, f.Repeats) })
		if (len(suspects) == 0 && len(confirmed) == len(findings)) || time.Since(since) >= lasting {
			return snap, confirmed, nil
		}
		if err := Sleep(ctx, betweenLooks); err != nil {
			return nil, nil, err
		}
	}
}
