package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

const (
	sharedTarget = 3  // sources that feed one target at once
	mostLanes    = 12 // which bounds ctl's memory and connections
)

// nextWave picks moves that may run together: no node is a source in one and a target in another.
// A source whose epoch rose, as a target's does, would win back slots that it had just handed
// over, and their new owner would delete the keys.
func nextWave(moves []plan.Move) []plan.Move {
	receiving := map[topology.NodeID]bool{}
	for _, m := range moves {
		receiving[m.To] = true
	}
	// A node receives before it gives, so that it never runs out of slots and turns into a replica.
	wave := slices.DeleteFunc(slices.Clone(moves), func(m plan.Move) bool { return receiving[m.From] })
	if len(wave) == 0 {
		return moves[:1] // the moves form cycles
	}
	return wave
}

// runWave passes the barrier, then runs each move in a lane: one at a time for each source, and
// perTarget at a time for each target.
func (r *run) runWave(ctx context.Context, snap *topology.Snapshot, wave []plan.Move, work func(*lane, context.Context) error, perTarget int64) error {
	var ends []topology.NodeID
	for _, m := range wave {
		ends = append(ends, m.From, m.To)
	}
	agreement := topology.Among(ends...)
	if err := r.barrier(ctx, snap, ends); err != nil {
		return err
	}

	waveCtx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	lanes, turns := semaphore.NewWeighted(mostLanes), map[topology.NodeID]*semaphore.Weighted{}
	reservations := map[topology.NodeID]*reservation{}
	for _, m := range wave {
		turns[m.From], turns[m.To], reservations[m.To] = semaphore.NewWeighted(1), semaphore.NewWeighted(perTarget), &reservation{}
	}
	errs := make([]error, len(wave))
	var wg sync.WaitGroup
	for i, m := range wave {
		wg.Go(func() {
			for _, turn := range []*semaphore.Weighted{turns[m.From], turns[m.To], lanes} {
				if turn.Acquire(waveCtx, 1) != nil {
					return
				}
				defer turn.Release(1)
			}
			if errs[i] = work(r.newLane(waveCtx, snap, m, reservations), waveCtx); errs[i] != nil {
				halt(errs[i])
			}
		})
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil && !isPassing(err) {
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
	wave := nextWave(moves)
	r.noteLostRedundancy(snap, wave)
	var atomic []plan.Move
	for _, move := range wave {
		from, to := snap.Node(move.From), snap.Node(move.To)
		// Servers refuse a job while either end has any slot open.
		if r.engines.isAtomic(move) && from.Dialect == to.Dialect && from.Marked().Empty() && to.Marked().Empty() {
			atomic = append(atomic, move)
		}
	}
	if len(atomic) == 0 {
		return r.runWave(ctx, snap, wave, (*lane).moveClassic, sharedTarget)
	}
	if snap.Node(atomic[0].To).Dialect == topology.RedisAtomic {
		return r.runWave(ctx, snap, atomic, (*lane).moveAtomic, 1) // Redis runs one job on a node
	}
	return r.runWave(ctx, snap, atomic, (*lane).moveAtomic, sharedTarget)
}

func (r *run) agree(ctx context.Context, agreement topology.Agreement, pending func(*topology.Snapshot) error) error {
	err := r.admin.Agree(ctx, agreement, pending)
	if err != nil && ctx.Err() == nil {
		return passing{failure.Incomplete.Wrap(errors.Unwrap(err))}
	}
	return err
}
