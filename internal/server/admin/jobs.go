package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

func (a Admin) cancelJobsOn(ctx context.Context, snap *topology.Snapshot, n *topology.Node, step plan.Step) error {
	for _, job := range n.Jobs {
		if job.Slots.Overlaps(step.Slots) {
			if err := a.CancelJob(ctx, snap, n, job); err != nil {
				return err
			}
		}
	}
	return nil
}

// CancelJob ends a job on its controller, and confirms that it has ended. One whose slots are changing
// owner is left to end by itself, which the server bounds.
func (a Admin) CancelJob(ctx context.Context, snap *topology.Snapshot, controller *topology.Node, job topology.Job) error {
	conn := a.Cluster.To(controller)
	// look is nil once the job has ended.
	look := func() (granted bool, err error) {
		jobs, err := conn.Jobs(ctx, controller.Dialect)
		i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID && j.Active() })
		if i < 0 {
			return false, err
		}
		return jobs[i].Granted, fmt.Errorf("%s has not ended its migration of %s", controller, job.Slots.Phrase())
	}
	// A Valkey target crashes if its import is cut off while it is paused.
	wouldCrashTarget := func() bool {
		target := snap.Node(job.To)
		return controller.Dialect == topology.ValkeyAtomic && target != nil && target.Live() && a.Cluster.To(target).MayHoldWrites(ctx)
	}
	const longestPause = 11 * time.Second // of a Valkey handover or failover, by default
	var late error
	err := wait.Poll(ctx, max(a.Wait, longestPause), func() error {
		if granted, err := look(); granted || err == nil || wouldCrashTarget() {
			return err
		}
		if err := conn.CancelJob(ctx, controller.Dialect, job); errors.Is(err, node.ErrCancelledLate) {
			late = err
		} else if err != nil {
			return err
		}
		_, err := look()
		return err
	})
	return cmp.Or(late, err)
}
