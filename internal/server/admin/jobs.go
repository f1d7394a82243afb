package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

func (a Admin) cancelJobsOn(ctx context.Context, n *topology.Node, step plan.Step) error {
	for _, job := range n.Jobs {
		if job.Slots.Overlaps(step.Slots) {
			if err := a.CancelJob(ctx, n, job); err != nil {
				return err
			}
		}
	}
	return nil
}

// CancelJob ends a job on its controller, and confirms that it has ended.
func (a Admin) CancelJob(ctx context.Context, controller *topology.Node, job topology.Job) error {
	conn := a.Cluster.To(controller)
	return wait.Poll(ctx, a.Wait, func() error {
		if err := conn.CancelJob(ctx, controller.Dialect, job); err != nil {
			return err
		}
		jobs, err := conn.Jobs(ctx, controller.Dialect)
		if slices.ContainsFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID && j.Active() }) {
			return fmt.Errorf("%s has not ended its migration of %s", controller, job.Slots.Phrase())
		}
		return err
	})
}
