package discover

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// Diagnose takes a snapshot and examines it. A finding that gossip or a passing move could
// explain counts only if every look for a while repeats it.
func (c *Cluster) Diagnose(ctx context.Context, depth Depth) (*topology.Snapshot, health.Findings, error) {
	const longest, betweenLooks = 6 * time.Second, 250 * time.Millisecond
	var suspects health.Suspects
	for start := time.Now(); ; {
		snap, err := c.Snapshot(ctx, depth)
		if err != nil {
			return nil, nil, err
		}
		c.tryAnnounced(ctx, snap)
		earlier, now, findings := suspects, time.Now(), health.Examine(snap)
		confirmed := suspects.Confirm(findings, now, health.Code.MayPass)
		isClear := len(confirmed) == len(findings) && !slices.ContainsFunc(snap.Nodes, snap.MayBeFrozen)
		if isClear || (len(earlier) > 0 && now.Sub(start) >= longest) {
			return snap, append(confirmed, c.forgottenSeeds(ctx, snap)...).Sorted(), nil
		}
		if len(earlier) == 0 {
			start = now // the first look may have waited out a frozen node
		}
		if err := wait.Sleep(ctx, betweenLooks); err != nil {
			return nil, nil, err
		}
	}
}
