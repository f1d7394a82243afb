package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// moveAtomic has the servers move the lane's slots, one job after another.
func (l *lane) moveAtomic(ctx context.Context) error {
	for left := l.slots; !left.Empty(); {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := l.readEnds(ctx); err != nil {
			return err
		}
		if err := l.requireReady(Atomic); err != nil {
			return err
		}
		slots := l.nextJob(left)
		keys, bytes := l.survey.Total(slots)
		release, err := l.reserve(ctx, guard.WithOverhead(keys, bytes))
		if err != nil {
			return err
		}
		l.rates.wait(ctx, keys, bytes)
		err = l.runJob(ctx, slots)
		release()
		if err != nil {
			return err
		}
		for s := range slots.Each() {
			l.tracker.moved(s, l.survey[s].Keys, l.survey[s].Bytes)
		}
		l.tracker.finish(slots)
		left = left.Minus(slots)
	}
	return nil
}

// nextJob is small enough for progress to show and for the guards to act between jobs, but each
// job forks the source, so a large one is not forked more than a few times.
func (l *lane) nextJob(left slot.Set) slot.Set {
	const smallestJob, forksPerDataset = 128 << 20, 16
	mostKeys, mostBytes := l.rates.within(time.Second/2, l.from.Keys.Total(), max(smallestJob, l.source.Memory.Data/forksPerDataset))
	mostBytes = min(mostBytes, l.target.Memory.RoomBelow(guard.FullWhenOpening)/(2*sharedTarget))
	mostRanges := min(len(left.Ranges()), l.from.Server.MostJobRanges(), l.to.Server.MostJobRanges())
	left = slot.FromRanges(left.Ranges()[:mostRanges]...)
	var count int
	var keys, bytes int64
	for s := range left.Each() {
		if keys, bytes = keys+l.survey[s].Keys, bytes+l.survey[s].Bytes; count > 0 && l.survey[s].Keys > 0 && (keys > mostKeys || bytes > mostBytes) {
			break
		}
		count++
	}
	return left.Head(count)
}

func (l *lane) controller() *topology.Node {
	return l.snap.Node(l.from.Dialect.Controller(l.from.ID, l.to.ID))
}

func (l *lane) runJob(ctx context.Context, slots slot.Set) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := l.recordJob(slots); err != nil {
		return err
	}
	conn := l.Cluster.To(l.controller())
	if err := conn.StartJob(l.steady, l.from.Dialect, slots, l.to.ID); err != nil {
		if node.IsPassing(err) {
			return err // if the job did start, the next round finds it
		}
		return l.jobFailed(slots, err.Error())
	}
	jobs, err := conn.Jobs(l.steady, l.from.Dialect)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.To == l.to.ID && j.Slots.Equal(slots) })
	if i < 0 {
		return passingf("%s does not list the migration of %s that it accepted", l.controller(), slots.Phrase())
	}
	return l.finishJob(ctx, jobs[i])
}

// recordJob counts the slots' keys on the source. The target has just been read.
func (l *lane) recordJob(slots slot.Set) error {
	counts, err := l.src.CountEverywhere(l.steady, l.databases(), slots)
	if err != nil {
		return err
	}
	l.record(slots, counts, Atomic)
	l.ledger.Sending(slots, l.to.ID, l.target.Vitals)
	l.tracker.open(slots)
	return nil
}

func (l *lane) finishJob(ctx context.Context, job topology.Job) error {
	if err := l.follow(ctx, job); err != nil {
		return err
	}
	// The job's word is not enough: a handover can be undone by a failover that lands on it.
	slots := job.Slots
	err := wait.Poll(l.steady, time.Second, func() error {
		if err := l.readTarget(l.steady); err != nil || slots.Minus(l.target.View.Me().Slots).Empty() {
			return err
		}
		return passingf("%s does not own %s after their migration", l.to, slots.Phrase())
	})
	if err != nil {
		return err
	}
	l.ledger.Stored(slots, l.to.ID, l.target.Vitals)
	l.ledger.HandedOver(slots)
	return l.confirmArrival(slots)
}

var errReplicaOut = errors.New("a replica of the target dropped out")

// follow watches a job to its end, and cancels it if ctx ends or a guard objects.
func (l *lane) follow(ctx context.Context, job topology.Job) error {
	const leastTime, slowestRate = 10 * time.Minute, 1 << 20
	errRunning := errors.New("running")
	var objection error
	rejected, answered := l.target.Rejected, time.Now()
	err := wait.Poll(ctx, leastTime+time.Duration(l.from.Memory.Data/slowestRate)*time.Second, func() error {
		job, objection = l.look(job, rejected)
		if !node.IsUnanswered(objection) {
			answered = time.Now()
		} else if time.Since(answered) < l.snap.NodeTimeout() { // the cluster has not given up on that end either
			l.Events.Waiting(objection)
			objection = nil
		}
		if objection == nil && job.State == topology.JobRunning {
			return errRunning
		}
		return nil
	})
	if errors.Is(err, errRunning) {
		err = fmt.Errorf("the atomic migration of %s does not end", job.Slots.Phrase())
	}
	if errors.Is(objection, errReplicaOut) {
		objection = l.jobFailed(job.Slots, objection.Error())
	}
	if job.Active() {
		if cancelErr := l.admin.CancelJob(l.steady, l.controller(), job); cancelErr != nil {
			return errors.Join(err, objection, cancelErr)
		}
	}
	if err = errors.Join(err, objection); err != nil || job.State == topology.JobDone {
		return err
	}
	if job.State == topology.JobCancelled && job.Message == "" {
		return failure.Incomplete.Errorf("somebody cancelled the atomic migration of %s", job.Slots.Phrase())
	}
	return l.jobFailed(job.Slots, l.explain(job))
}

// look reads the job again and, now and then, the target. Redis would evict, pass maxmemory, or
// reject every key, and still call the job completed. rejected is the target's count before the job.
func (l *lane) look(job topology.Job, rejected int64) (topology.Job, error) {
	ctx, cancel := context.WithTimeout(l.steady, l.Cluster.ConnectTimeout)
	defer cancel()
	jobs, err := l.Cluster.To(l.controller()).Jobs(ctx, l.from.Dialect)
	if err != nil {
		return job, err
	}
	i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID })
	if i < 0 {
		job.State = topology.JobFailed
		return job, passingf("%s has forgotten the migration of %s", l.controller(), job.Slots.Phrase())
	}
	if job = jobs[i]; job.State != topology.JobRunning || (l.target.Memory.Max == 0 && time.Since(l.targetRead) < 50*time.Millisecond) {
		return job, nil
	}
	_, frozen := l.status(ctx, l.from) // any role will do: a source that has given its last slot is a replica
	if err := errors.Join(l.readTarget(ctx), frozen); err != nil {
		return job, err
	}
	if l.target.Rejected > rejected && l.to.Dialect == topology.RedisAtomic {
		return job, failure.Incomplete.Errorf("%s rejects commands of the atomic migration of %s", l.to, job.Slots.Phrase()).
			Next("mend what its log shows, or use --engine classic")
	}
	if !l.hasAllReplicas() {
		return job, errReplicaOut
	}
	if l.target.Memory.RoomBelow(guard.FullWhenDraining) < 0 {
		return job, guard.NoRoom(failure.Incomplete, l.to, l.target.Memory, 0, guard.FullWhenDraining)
	}
	return job, nil
}

// explain prefers the target's account, as a Valkey source only says that it lost the connection.
func (l *lane) explain(job topology.Job) string {
	jobs, _ := l.dst.Jobs(l.steady, l.from.Dialect) // only the wording of an error depends on it
	if i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID && j.Message != "" }); i >= 0 && job.State != topology.JobRetrying {
		return jobs[i].Message
	}
	return job.Message
}

func (l *lane) jobFailed(slots slot.Set, why string) error {
	err := fmt.Errorf("the atomic migration of %s from %s to %s failed: %s", slots.Phrase(), l.from, l.to, why)
	const mostAttempts = 3
	switch {
	case strings.Contains(why, "OOM"):
		return failure.Incomplete.Errorf("%w", err).Next("raise maxmemory on the target")
	case strings.Contains(why, "failover"): // it says nothing against the engine
	case l.engines.countFailure(l.slots) < mostAttempts:
	case l.Engine == Atomic, l.to.Dialect == topology.RedisAtomic && len(l.snap.ReplicasOf(l.to.ID)) > 0: // the failed jobs have exposed the slots
		return failure.Incomplete.Errorf("%w", err).Next("mend that, or use --engine classic")
	default:
		l.engines.useClassic(l.slots)
		l.Events.Notice(event.EngineChanged.Noticef("%s; going on with the classic engine", err))
	}
	return passing{err}
}

// settleJobs waits for atomic migrations that involve the plan, and cancels those that are stuck.
func (r *run) settleJobs(ctx context.Context, snap *topology.Snapshot) (busy bool, err error) {
	for _, job := range snap.Jobs() {
		if !job.Slots.Overlaps(r.scope) && !slices.ContainsFunc(r.Moves, func(m plan.Move) bool {
			return slices.Contains([]topology.NodeID{m.From, m.To}, job.From) || slices.Contains([]topology.NodeID{m.From, m.To}, job.To)
		}) {
			continue
		}
		step, controllable := plan.CancelStep(snap, job)
		if !controllable {
			return true, passingf("an atomic migration of %s has not ended", job.Slots.Phrase())
		}
		if why := health.StuckBecause(snap, job); why != "" {
			if isMerelySlow(snap, job) {
				return true, passingf("the atomic migration of %s is held up: %s", job.Slots.Phrase(), why)
			}
			if err := r.admin.CancelJob(ctx, snap.Node(step.Node), job); err != nil {
				return true, passing{err}
			}
			return true, nil
		}
		r.Events.Notice(event.JobAdopted.Noticef("waiting for the atomic migration of %s that is already running", job.Slots.Phrase()))
		l := r.newLane(ctx, snap, plan.Move{From: job.From, To: job.To, Slots: job.Slots}, nil)
		l.target.Vitals = l.to.Vitals
		if unknown := job.Slots.Minus(r.ledger.OpenedTowards(r.origin(l.to).ID)); !unknown.Empty() {
			l.record(unknown, l.from.SlotKeys, Atomic)
			l.ledger.Sending(unknown, l.to.ID, l.to.Vitals)
		}
		r.tracker.open(job.Slots)
		if err = l.finishJob(ctx, job); err == nil {
			r.tracker.finish(job.Slots)
		}
		return true, err
	}
	return false, nil
}

// isMerelySlow reports whether a job's only trouble is an end that the cluster still counts as alive.
func isMerelySlow(snap *topology.Snapshot, job topology.Job) bool {
	return job.State == topology.JobRunning && !slices.ContainsFunc([]topology.NodeID{job.From, job.To}, func(id topology.NodeID) bool {
		n := snap.Node(id)
		return n == nil || (!n.Live() && (n.Fault.Kind != topology.Frozen || snap.Suspected(id)))
	})
}
