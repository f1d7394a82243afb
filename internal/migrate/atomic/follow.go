package atomic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

var errReplicaOut = errors.New("a replica of the target dropped out")

// follow watches a job to its end, and cancels it if ctx ends or a guard objects.
func (r *runner) follow(ctx context.Context, job topology.Job) (topology.Job, error) {
	const leastTime, slowestRate = 10 * time.Minute, 1 << 20
	errRunning := errors.New("running")
	var objection error
	rejected, answered := r.pair.TargetStatus.Rejected, time.Now()
	err := wait.Poll(ctx, leastTime+time.Duration(r.pair.Source.Memory.Data/slowestRate)*time.Second, func() error {
		job, objection = r.look(job, rejected)
		if !node.IsUnanswered(objection) {
			answered = time.Now()
		} else if time.Since(answered) < r.pair.Snapshot.NodeTimeout() { // the cluster has not given up on that end either
			r.shared.Events.Waiting(objection)
			objection = nil
		}
		if objection == nil && job.State == topology.JobRunning {
			return errRunning
		}
		return nil
	})
	if errors.Is(err, errRunning) {
		err = fmt.Errorf("the atomic migration of %s has not finished in the time allowed", job.Slots.Phrase())
	}
	if errors.Is(objection, errReplicaOut) {
		objection = r.jobFailed(job.Slots, objection.Error())
	}
	if job.Active() {
		if cancelErr := cancelJob(r.pair.Uncancelled, r.shared, r.pair.Snapshot, r.controller(), job); cancelErr != nil {
			return job, errors.Join(err, objection, cancelErr)
		}
	}
	if err = errors.Join(err, objection); err != nil || job.State == topology.JobDone {
		return job, err
	}
	if job.State == topology.JobCancelled && job.Message == "" {
		return job, failure.Incomplete.Errorf("somebody cancelled the atomic migration of %s", job.Slots.Phrase())
	}
	return job, r.jobFailed(job.Slots, r.explain(job))
}

// look reads the job again and, now and then, the target. Redis would evict, pass maxmemory, or
// reject every key, and still call the job completed. rejected is the target's count before the job.
func (r *runner) look(job topology.Job, rejected int64) (topology.Job, error) {
	ctx, cancel := context.WithTimeout(r.pair.Uncancelled, r.shared.Cluster.ConnectTimeout)
	defer cancel()
	jobs, err := r.shared.Cluster.To(r.controller()).Jobs(ctx, r.pair.Source.Dialect)
	if err != nil {
		return job, err
	}
	i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID })
	if i < 0 {
		job.State = topology.JobFailed
		return job, schedule.Passingf("%s no longer lists the migration of %s", r.controller(), job.Slots.Phrase())
	}
	if job = jobs[i]; job.State != topology.JobRunning || (r.pair.TargetStatus.Memory.Max == 0 && time.Since(r.pair.TargetRead) < 50*time.Millisecond) {
		return job, nil
	}
	_, frozen := r.pair.ReadStatus(ctx, r.pair.Source) // any role will do: a source that has given its last slot is a replica
	if err := errors.Join(r.pair.ReadTarget(ctx), frozen); err != nil {
		return job, err
	}
	if r.pair.TargetStatus.Rejected > rejected && r.pair.Target.Dialect == topology.RedisAtomic {
		if target := r.pair.TargetStatus; target.Replication.NeedsReplicas || target.Disk.SaveFailed || target.Disk.AppendFailed {
			return job, schedule.Passingf("%s has turned writes away", r.pair.Target) // the next round waits for that to pass
		}
		return job, failure.Incomplete.Errorf("%s rejects commands of the atomic migration of %s", r.pair.Target, job.Slots.Phrase()).
			Next("correct the error that its log shows, or use --engine classic")
	}
	if !r.pair.HasAllReplicas() {
		return job, errReplicaOut
	}
	if r.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenDraining) < 0 {
		return job, guard.NoRoom(failure.Incomplete, r.pair.Target, r.pair.TargetStatus.Memory, 0, guard.FullWhenDraining)
	}
	return job, nil
}

// explain prefers the target's account, as a Valkey source only says that it lost the connection.
func (r *runner) explain(job topology.Job) string {
	jobs, _ := r.pair.TargetConn.Jobs(r.pair.Uncancelled, r.pair.Source.Dialect) // only the wording of an error depends on it
	if i := slices.IndexFunc(jobs, func(j topology.Job) bool { return j.ID == job.ID && j.Message != "" }); i >= 0 && job.State != topology.JobRetrying {
		return jobs[i].Message
	}
	return job.Message
}

func (r *runner) jobFailed(slots slot.Set, why string) error {
	err := fmt.Errorf("the atomic migration of %s from %s to %s failed: %s", slots.Phrase(), r.pair.Source, r.pair.Target, why)
	const mostAttempts = 3
	switch {
	case strings.Contains(why, "OOM"):
		return failure.Incomplete.Errorf("%w", err).Next("raise maxmemory on the target")
	case strings.Contains(why, "failover"): // it says nothing against the engine
	case r.shared.Engines.CountFailure(r.pair.Slots) < mostAttempts:
	case r.shared.Options.Engine == engine.Atomic, r.pair.Target.Dialect == topology.RedisAtomic && len(r.pair.Snapshot.ReplicasOf(r.pair.Target.ID)) > 0: // the failed jobs have exposed the slots
		return failure.Incomplete.Errorf("%w", err).Next("correct that, or use --engine classic")
	default:
		r.shared.Engines.UseClassic(r.pair.Slots)
		r.shared.Events.Notice(event.EngineChanged.Noticef("%s; going on with the classic engine", err))
	}
	return schedule.Passing(err)
}
