package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ctl/ctl/internal/migrate/atomic"
	"github.com/ctl/ctl/internal/migrate/classic"
	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

// runWave passes the barrier, then runs each move as a pair: one at a time for each source, and
// perTarget at a time for each target.
func (r *run) runWave(ctx context.Context, snap *topology.Snapshot, wave []plan.Move, work func(context.Context, *pair.Pair) error, perTarget int64) error {
	var ends []topology.NodeID
	for _, m := range wave {
		ends = append(ends, m.From, m.To)
	}
	agreement := topology.Among(ends...)
	if err := r.barrier(ctx, snap, ends); err != nil {
		return err
	}

	if err := r.vouch(ctx, snap); err != nil {
		return err
	}
	waveCtx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	pairs, turns := semaphore.NewWeighted(schedule.MostPairs), map[topology.NodeID]*semaphore.Weighted{}
	reservations := map[topology.NodeID]*pair.Reservation{}
	for _, m := range wave {
		turns[m.From], turns[m.To], reservations[m.To] = semaphore.NewWeighted(1), semaphore.NewWeighted(perTarget), &pair.Reservation{}
	}
	errs := make([]error, len(wave))
	var wg sync.WaitGroup
	for i, m := range wave {
		wg.Go(func() {
			for _, turn := range []*semaphore.Weighted{turns[m.From], turns[m.To], pairs} {
				if turn.Acquire(waveCtx, 1) != nil {
					return
				}
				defer turn.Release(1)
			}
			if errs[i] = work(waveCtx, pair.New(waveCtx, r.shared, snap, m, reservations[m.To])); errs[i] != nil {
				halt(errs[i])
			}
		})
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil && !pair.IsPassing(err) {
			return err
		}
	}
	if err := context.Cause(waveCtx); err != nil {
		return err
	}
	agreement.Ignore = snap.Open().Minus(plan.SlotsOf(wave))
	return r.agree(ctx, agreement, nil) // cheaper than finding the gaps with the next round's full snapshot
}

// barrier holds a wave until every node knows the slots and epochs of its ends, those epochs are
// their own, and the ends serve. Otherwise a target's new epoch might not beat its source's.
func (r *run) barrier(ctx context.Context, snap *topology.Snapshot, ends []topology.NodeID) error {
	agreement := topology.Among(ends...)
	agreement.Ignore = snap.Open()
	serving := func(snap *topology.Snapshot) error { return admin.Serving(snap, ends...) }
	if len(agreement.Gaps(snap)) == 0 && serving(snap) == nil {
		return nil
	}
	return r.agree(ctx, agreement, serving)
}

// advance runs one wave of the moves, on one engine.
func (r *run) advance(ctx context.Context, snap *topology.Snapshot, moves []plan.Move) error {
	wave := schedule.NextWave(moves)
	r.noteLostRedundancy(snap, wave)
	var byJobs []plan.Move
	for _, move := range wave {
		from, to := snap.Node(move.From), snap.Node(move.To)
		// Servers refuse a job while either end has any slot open.
		if r.shared.Engines.IsAtomic(move) && from.Dialect == to.Dialect && from.Marked().Empty() && to.Marked().Empty() {
			byJobs = append(byJobs, move)
		}
	}
	if len(byJobs) == 0 {
		return r.runWave(ctx, snap, wave, classic.Move, schedule.SourcesPerTarget)
	}
	if snap.Node(byJobs[0].To).Dialect == topology.RedisAtomic {
		return r.runWave(ctx, snap, byJobs, atomic.Move, 1) // Redis runs one job on a node
	}
	return r.runWave(ctx, snap, byJobs, atomic.Move, schedule.SourcesPerTarget)
}

func (r *run) agree(ctx context.Context, agreement topology.Agreement, pending func(*topology.Snapshot) error) error {
	err := r.shared.Admin.Agree(ctx, agreement, pending)
	if err != nil && ctx.Err() == nil {
		return schedule.Passing(failure.Incomplete.Wrap(errors.Unwrap(err)))
	}
	return err
}

// noteLostRedundancy speaks up when a failover or a removal has left a target without a replica.
func (r *run) noteLostRedundancy(snap *topology.Snapshot, moves []plan.Move) {
	for _, move := range moves {
		to := snap.Node(move.To)
		hadReplica := slices.ContainsFunc(r.goal.Start.ReplicasOf(r.goal.PrimaryAtStart(to).ID), (*topology.Node).InSync)
		if hadReplica && len(snap.ReplicasOf(to.ID)) == 0 && !slices.Contains(r.warned, to.ID) {
			r.warned = append(r.warned, to.ID)
			r.shared.Events.Notice(event.RedundancyLost.Noticef("%s has no replica now, so the keys that move there have a single copy until it gets one", to))
		}
	}
}
