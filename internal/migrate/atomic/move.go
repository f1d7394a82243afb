// Package atomic moves slots with the servers' own slot migration, in jobs that it starts and watches.
package atomic

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// runner runs the jobs of one pair.
type runner struct {
	pair   *pair.Pair
	shared *pair.Shared
}

// Move has the servers move the pair's slots, one job after another.
func Move(ctx context.Context, p *pair.Pair) error {
	r := &runner{p, p.Shared}
	for left := r.pair.Slots; !left.Empty(); {
		if err := r.requireReady(ctx); err != nil {
			return err
		}
		slots := r.nextJob(left)
		keys, bytes := r.shared.Survey.Total(slots)
		release, err := r.pair.Reserve(ctx, guard.WithOverhead(keys, bytes))
		if err != nil {
			return err
		}
		r.shared.Rates.Wait(ctx, keys, bytes)
		err = r.runJob(ctx, slots)
		release()
		if err != nil {
			return err
		}
		for s := range slots.Each() {
			r.shared.Tracker.Moved(s, r.shared.Survey[s].Keys, r.shared.Survey[s].Bytes)
		}
		r.shared.Tracker.Finish(slots)
		left = left.Minus(slots)
	}
	return nil
}

func (r *runner) requireReady(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := r.pair.ReadEnds(ctx); err != nil {
		return err
	}
	return r.pair.RequireReady(engine.Atomic)
}

func (r *runner) nextJob(left slot.Set) slot.Set {
	most := schedule.JobLimits{Ranges: min(r.pair.Source.Server.MostJobRanges(), r.pair.Target.Server.MostJobRanges())}
	planned, _ := r.shared.Survey.Total(left)
	keys := min(planned, schedule.JobKeys(r.pair.Source.Dialect, r.pair.SourceStatus.Memory, r.shared.Options.MaxStall))
	most.Keys, most.Bytes = r.shared.Rates.Within(time.Second/2, keys, schedule.JobBytes(r.pair.SourceStatus.Memory, r.pair.TargetStatus.Memory))
	return schedule.NextJob(left, most, func(s slot.Slot) (keys, bytes int64) { return r.shared.Survey[s].Keys, r.shared.Survey[s].Bytes })
}

func (r *runner) controller() *topology.Node {
	return r.pair.Snapshot.Node(r.pair.Source.Dialect.Controller(r.pair.Source.ID, r.pair.Target.ID))
}

func (r *runner) runJob(ctx context.Context, slots slot.Set) error {
	const fresh = 20 * time.Millisecond
	if time.Since(r.pair.TargetRead) > fresh { // it has waited for room, or for a rate limit
		if err := r.requireReady(ctx); err != nil {
			return err
		}
	}
	if err := r.recordJob(slots); err != nil {
		return err
	}
	conn := r.shared.Cluster.To(r.controller())
	if err := conn.StartJob(r.pair.Uncancelled, r.pair.Source.Dialect, slots, r.pair.TargetStatus.View.Me()); err != nil {
		if node.IsPassing(err) {
			return err // if the job did start, the next round finds it
		}
		return r.jobFailed(slots, err.Error())
	}
	jobs, err := conn.Jobs(r.pair.Uncancelled, r.pair.Source.Dialect)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.To == r.pair.Target.ID && j.Slots.Equal(slots) })
	if i < 0 {
		return schedule.Passingf("%s does not list the migration of %s that it accepted", r.controller(), slots.Phrase())
	}
	return r.finishJob(ctx, jobs[i])
}

// recordJob counts the slots' keys on the source. The target has just been read.
func (r *runner) recordJob(slots slot.Set) error {
	counts, err := r.pair.SourceConn.CountEverywhere(r.pair.Uncancelled, r.pair.Databases(), slots)
	if err != nil {
		return err
	}
	r.pair.Record(slots, counts, pair.SinceLastRead, engine.Atomic)
	r.shared.Ledger.Sending(slots, r.pair.TargetStatus.Mark)
	r.shared.Tracker.Open(slots)
	return r.recordWitnesses(slot.KeysOf(counts))
}

// recordWitnesses names a few keys of the slots that the job will send last.
func (r *runner) recordWitnesses(filled slot.Set) error {
	const mostSlots, keysPerSlot = 4, 4
	ctx, conn, last := r.pair.Uncancelled, r.pair.SourceConn, filled.List()
	if last = last[max(len(last)-mostSlots, 0):]; len(last) == 0 {
		return nil
	}
	lists, err := conn.ListKeys(ctx, last, keysPerSlot)
	if err != nil {
		return err
	}
	keys := slices.Concat(lists...)
	lifetimes, err := conn.LifetimesAs(ctx, node.AsOwner, keys)
	if node.IsUnavailable(err) { // then only offsets and counts can vouch for a successor
		return nil
	}
	batch := ledger.Batch{Slot: last[len(last)-1], Left: ledger.Uncounted, Witnesses: pair.Witnesses(keys, lifetimes)}
	r.shared.Ledger.Sent(batch, &r.pair.SourceStatus.Mark, new(r.pair.TargetStatus.Mark))
	return err
}

func (r *runner) finishJob(ctx context.Context, job topology.Job) error {
	job, err := r.follow(ctx, job)
	if err != nil {
		return err
	}
	// The job's word is not enough: a handover can be undone by a failover that lands on it.
	slots := job.Slots
	err = wait.Poll(r.pair.Uncancelled, time.Second, func() error {
		if err := r.pair.ReadTarget(r.pair.Uncancelled); err != nil || slots.Minus(r.pair.TargetStatus.View.Me().Slots).Empty() {
			return err
		}
		return schedule.Passingf("%s does not own %s after their migration", r.pair.Target, slots.Phrase())
	})
	if err != nil {
		return err
	}
	r.shared.Ledger.Stored(slots, r.pair.TargetStatus.Mark)
	r.shared.Ledger.Claimed(slots, r.pair.TargetStatus.Share.Epoch)
	r.shared.Ledger.HandedOver(slots)
	if r.pair.Source.Dialect == topology.ValkeyAtomic { // it counts each key that it drops as a change
		r.shared.Ledger.Ran(r.pair.Source, continuity.Own{Changes: r.shared.Ledger.HeldBefore(slots)})
	}
	return r.pair.ConfirmArrival(slots)
}
