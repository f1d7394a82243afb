package discover

import (
	"context"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// Await takes snapshots until pending has nothing to say about one, and returns the last it took.
// It outlasts lost connections, unless another run has taken the cluster meanwhile.
func (c *Cluster) Await(ctx context.Context, depth Depth, limit time.Duration, pending func(*topology.Snapshot) error) (last *topology.Snapshot, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = wait.Poll(ctx, limit, func() error {
		if err := c.RenewLease(ctx); err != nil {
			if errors.Is(err, ErrOtherRun) {
				stop(err)
			}
			return err
		}
		start := time.Now()
		snap, err := c.Snapshot(ctx, depth)
		if err != nil {
			return err
		}
		last = snap
		if err = pending(snap); err != nil {
			_ = wait.Sleep(ctx, min(2*time.Since(start), time.Second)) // so that polling takes little of the nodes' time
		}
		return err
	})
	return last, err
}
