package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/topology"
)

// Controller is the end of a job that starts and cancels it. Redis would resume one cancelled on
// its source, and Valkey refuses a cancel on its target.
func Controller(d topology.Dialect, from, to topology.NodeID) topology.NodeID {
	if d == topology.RedisAtomic {
		return to
	}
	return from
}

// CancelStep is the step that ends a job. There is none while its controller is out of reach;
// the other end then drops the job by itself.
func CancelStep(snap *topology.Snapshot, job topology.Job) (step plan.Step, ok bool) {
	for _, id := range []topology.NodeID{job.From, job.To} {
		if n := snap.Node(id); n != nil && n.Live() && Controller(n.Dialect, job.From, job.To) == id {
			return plan.Step{Action: plan.CancelJobs, Node: id, Slots: job.Slots}, true
		}
	}
	return plan.Step{}, false
}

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
	return discover.Poll(ctx, a.Wait, func() error {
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
