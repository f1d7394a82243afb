package discover

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/topology"
)

// Sleep waits for d, or returns the reason why ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// Poll calls pending, often at first and then less, until it returns nil. Once limit has passed
// it gives up and returns what pending last said.
func Poll(ctx context.Context, limit time.Duration, pending func() error) error {
	const shortest, longest = time.Millisecond, 200 * time.Millisecond
	for start := time.Now(); ; {
		err, waited := pending(), time.Since(start)
		if err == nil || waited >= limit {
			return err
		}
		if err := Sleep(ctx, min(max(waited/40, shortest), longest)); err != nil {
			return err
		}
	}
}

// Await takes snapshots until pending has nothing to say about one, and returns the last it took.
func (c *Cluster) Await(ctx context.Context, depth Depth, limit time.Duration, pending func(*topology.Snapshot) error) (last *topology.Snapshot, err error) {
	err = Poll(ctx, limit, func() error {
		start := time.Now()
		snap, err := c.Snapshot(ctx, depth)
		if err != nil {
			return err
		}
		last = snap
		if err = pending(snap); err != nil {
			_ = Sleep(ctx, min(2*time.Since(start), time.Second)) // leave the nodes most of their time
		}
		return err
	})
	return last, err
}
