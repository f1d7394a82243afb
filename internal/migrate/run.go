package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// run is one execution of a plan, in rounds that each read from the cluster what is left to do.
type run struct {
	mover  Mover
	goal   *schedule.Goal
	shared *pair.Shared

	// stale is the leftovers found at the start. Once they are gone, live keys may move in.
	stale         plan.Layout
	warned        []topology.NodeID
	deadImporters []topology.NodeID
	restarted     []string // the run ids that have been announced
	sawLoss       bool
	returning     bool     // it takes slots back after another run, so they go no further
	disputed      slot.Set // slots in a state that gossip may yet explain, and since when
	disputedSince time.Time
}

func (m Mover) newRun(p *Prepared) *run {
	stale := plan.Leftovers(p.Snapshot)
	goal := &schedule.Goal{Plan: p.Plan, Start: p.Snapshot, Scope: p.Scope(), BaseRepair: p.RepairOptions}
	goal.BaseRepair.Leftovers = stale
	goal.BaseRepair.Doubted = plan.DoubtfulStrays(p.Snapshot, goal.BaseRepair)

	expected, atomicSlots := event.Progress{TotalSlots: goal.Scope.Len()}, slot.Set{}
	for _, route := range p.Routes {
		expected.TotalKeys, expected.TotalBytes = expected.TotalKeys+route.Keys, expected.TotalBytes+route.Bytes
		if route.Engine == Atomic {
			atomicSlots = atomicSlots.Union(route.Slots)
		}
	}
	shared := pair.NewShared(m.Cluster, m.Events, m.Options, goal)
	shared.Survey, shared.Tracker, shared.Engines = p.Survey, pair.NewTracker(m.Events, expected), engine.NewChoice(atomicSlots)
	return &run{mover: m, goal: goal, shared: shared, stale: stale}
}

// Run carries out a prepared plan, and succeeds only once every node that answers shows the result
// and the keys are accounted for. When ctx ends, it finishes the slots that it has opened and
// returns the cause.
func (m Mover) Run(ctx context.Context, p *Prepared) (Result, error) {
	r := m.newRun(p)
	defer m.Cluster.Announce(ctx, r.goal.Involved(), r.goal.Scope)()
	result, err := r.execute(ctx, p.Taken)
	result.Eviction = p.Eviction
	return result, err
}

// execute starts from the plan's own snapshot if that was taken a moment ago.
func (r *run) execute(ctx context.Context, taken time.Time) (Result, error) {
	const freshFor = time.Second
	first := r.goal.Start
	if time.Since(taken) > freshFor {
		first = nil
	}
	defer r.shared.Lookout.KeepOnly(slot.Set{})
	start := time.Now()
	err := r.repeatRounds(ctx, first, r.round)
	result := r.result()
	if err != nil {
		result, err = r.stop(ctx, err)
	}
	if err == nil {
		result.Done, result.Open = r.goal.Scope, slot.Set{}
	}
	result.Left, result.Took = r.goal.Scope.Minus(result.Done).Minus(result.Open), time.Since(start)
	result.Rescued = append(r.shared.Rescue.Close(), result.Rescued...)
	return result, err
}

// result counts keys on the targets. For slots that have not changed owner, it has what was sent.
func (r *run) result() Result {
	result := Result{Done: r.shared.Tracker.DoneSlots(), Open: r.shared.Tracker.OpenSlots()}
	counted := r.shared.Ledger.Totals()
	others := r.shared.Tracker.SentOf(slot.All().Minus(counted.Slots))
	result.KeysBefore, result.Keys = counted.Before+others, counted.After+others
	result.Unverified, result.Evicted = counted.Fewer, r.shared.Ledger.EvictedByTargets()
	return result
}

// repeatRounds repeats a round, each time with a new snapshot, until it is done. snap may be nil.
func (r *run) repeatRounds(ctx context.Context, snap *topology.Snapshot, round func(context.Context, *topology.Snapshot) (done bool, err error)) error {
	// The clock starts when a round ends, as one round may spend minutes on an atomic job.
	var stalled time.Time
	progress := r.progress()
	for ; ; snap = nil {
		var done bool
		var err error
		if snap == nil {
			snap, err = r.observe(ctx)
		}
		if err == nil {
			r.follow(snap)
			done, err = round(ctx, snap)
		}
		if now := r.progress(); now != progress {
			stalled, progress = time.Time{}, now
		} else if stalled.IsZero() {
			stalled = time.Now()
		}
		fruitless := time.Since(cmp.Or(stalled, time.Now()))
		switch {
		case done:
			return nil
		case err != nil && !pair.IsPassing(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.shared.Cluster.IsClosed():
			return errors.New("the connections were closed")
		case fruitless > r.shared.Patience && err == nil:
			return fmt.Errorf("no progress for %s: the cluster keeps undoing the changes", r.shared.Patience)
		case fruitless > r.shared.Patience:
			return fmt.Errorf("no progress for %s: %w", r.shared.Patience, err)
		case err != nil:
			r.shared.Events.Waiting(err)
			_ = wait.Sleep(ctx, min(fruitless/4, 250*time.Millisecond)) // the next round notices ctx
		}
	}
}

// follow shows the ledger a snapshot, and tells the operator of any primary that has restarted.
func (r *run) follow(snap *topology.Snapshot) {
	r.shared.Ledger.Follow(snap, r.primaryIn(snap))
	for _, first := range r.goal.Involved() {
		n := snap.Node(first.ID)
		if n == nil || !n.Live() || slices.Contains(r.restarted, n.RunID) {
			continue
		}
		if continuity.Of(n).Lineage(continuity.Of(first)).Restarted {
			r.restarted = append(r.restarted, n.RunID)
			r.shared.Events.Notice(event.NodeRestarted.Noticef("%s has restarted, and has lost any writes that it had not saved", n))
		}
	}
}

func (r *run) observe(ctx context.Context) (snap *topology.Snapshot, err error) {
	if err = r.shared.Cluster.RenewLease(ctx); err == nil {
		snap, err = r.shared.Cluster.Snapshot(ctx, discover.Revealed)
	}
	if failure.KindOf(err) == failure.Unreachable {
		err = schedule.Passing(err)
	}
	return snap, failure.Incomplete.Wrap(err)
}

// progress changes whenever the run gets somewhere. A failed job counts, as it brings the last attempt,
// and with it the classic engine, nearer.
func (r *run) progress() int64 {
	return r.shared.Tracker.Work() + int64(r.shared.Tracker.DoneSlots().Len()+r.shared.Engines.FailureCount())
}
