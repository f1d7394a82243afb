package atomic

import (
	"context"
	"errors"
	"slices"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Settle waits for atomic migrations that involve the plan, and cancels those that are stuck.
func Settle(ctx context.Context, shared *pair.Shared, snap *topology.Snapshot) (busy bool, err error) {
	for _, job := range snap.Jobs() {
		if !job.Slots.Overlaps(shared.Goal.Scope) && !slices.ContainsFunc(shared.Goal.Plan.Moves, func(m plan.Move) bool {
			return slices.Contains([]topology.NodeID{m.From, m.To}, job.From) || slices.Contains([]topology.NodeID{m.From, m.To}, job.To)
		}) {
			continue
		}
		step, controllable := plan.CancelStep(snap, job)
		// After a failure, the other end can go on listing the job until its own timeout.
		if !controllable || slices.ContainsFunc(snap.Node(step.Node).PastJobs, func(j topology.Job) bool { return j.ID == job.ID && j.State != topology.JobDone }) {
			return true, schedule.Passingf("an atomic migration of %s has not ended", job.Slots.Phrase())
		}
		if why := health.StuckBecause(snap, job); why != "" {
			if schedule.IsMerelySlow(snap, job) {
				return true, schedule.Passingf("the atomic migration of %s is held up: %s", job.Slots.Phrase(), why)
			}
			if err := cancelJob(ctx, shared, snap, snap.Node(step.Node), job); errors.Is(err, node.ErrCancelledLate) {
				return true, failure.Incomplete.Wrap(err)
			} else if err != nil {
				return true, schedule.Passing(err)
			}
			return true, nil
		}
		shared.Events.Notice(event.JobAdopted.Noticef("waiting for the atomic migration of %s that is already running", job.Slots.Phrase()))
		p := pair.New(ctx, shared, snap, plan.Move{From: job.From, To: job.To, Slots: job.Slots}, nil)
		if unknown := job.Slots.Minus(shared.Ledger.OpenedTowards(shared.Goal.PrimaryAtStart(p.Target).ID)); !unknown.Empty() {
			p.Record(unknown, p.Source.SlotKeys, pair.FromSnapshot, engine.Atomic)
			shared.Ledger.Sending(unknown, p.TargetStatus.Mark)
		}
		shared.Tracker.Open(job.Slots)
		if err = (&runner{p, shared}).finishJob(ctx, job); err == nil {
			shared.Tracker.Finish(job.Slots)
		}
		return true, err
	}
	return false, nil
}

// cancelJob records the harm of a cancellation that came too late. The job has ended all the same.
func cancelJob(ctx context.Context, shared *pair.Shared, snap *topology.Snapshot, controller *topology.Node, job topology.Job) error {
	err := shared.Admin.CancelJob(ctx, snap, controller, job)
	if errors.Is(err, node.ErrCancelledLate) && shared.Ledger.Opened(job.Slots).Equal(job.Slots) {
		shared.Ledger.Harm(job.Slots, ledger.CancelledLate)
		return nil
	}
	return err
}
