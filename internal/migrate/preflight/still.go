package preflight

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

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
