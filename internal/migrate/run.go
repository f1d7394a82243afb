package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/admin"
	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/rescue"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/usage"
	"github.com/ctl/ctl/internal/wait"
)

// shared is the part of a run that its lanes use too, all at once.
type shared struct {
	Mover
	course
	admin    admin.Admin
	patience time.Duration // how long to go without progress before giving up
	survey   usage.Survey
	tracker  *tracker
	rates    rates
	rescue   *rescue.Writer
	engines  *engineChoice
	claiming sync.Mutex // one lane's claim would use up the epoch that another has arranged
}

// run is one execution of a plan, in rounds that each read from the cluster what is left to do.
type run struct {
	*shared
	// stale is the leftovers found at the start. Once they are gone, live keys may move in.
	stale       plan.Layout
	warned      []topology.NodeID
	takenBack   slot.Set // slots whose keys their new owner deleted on losing them
	strange     slot.Set // slots in a state that gossip may yet explain, and since when
	strangeFrom time.Time
}

func (m Mover) newRun(p *Prepared) *run {
	const electionAndSlack = 10 * time.Second
	return &run{stale: plan.Leftovers(p.Snapshot), shared: &shared{
		Mover:  m,
		course: course{Plan: p.Plan, start: p.Snapshot, scope: p.Scope(), repair: p.repair},
		// Each wait is brief, because the next round may find that the question has changed.
		admin:    admin.Admin{Cluster: m.Cluster, Wait: 2 * time.Second, Waiting: m.Events.Waiting},
		patience: 2*p.Snapshot.NodeTimeout() + electionAndSlack,
		survey:   p.survey,
		tracker:  newTracker(m.Events, p),
		rates:    newRates(m.Options),
		rescue:   &rescue.Writer{Dir: m.RescueDir, Notice: m.Events.Notice},
		engines:  newEngineChoice(p.Routes),
	}}
}

// Run carries out a prepared plan, and succeeds only once every node that answers shows the result.
// When ctx ends, it finishes the slots that it has opened and returns the cause.
func (m Mover) Run(ctx context.Context, p *Prepared) (Result, error) {
	const freshFor = time.Second
	r, first := m.newRun(p), p.Snapshot
	if time.Since(p.taken) > freshFor {
		first = nil
	}
	start, steady := time.Now(), context.WithoutCancel(ctx)
	err := r.pursue(ctx, first, r.round)
	if open := r.tracker.openSlots(); ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) && !open.Empty() {
		closeOpen := func(ctx context.Context, snap *topology.Snapshot) (bool, error) { return r.makeWhole(ctx, snap, open) }
		if closing := r.pursue(steady, nil, closeOpen); closing != nil {
			err = fmt.Errorf("%w, and then: %w", err, closing)
		}
	}
	result := r.tracker.result()
	if err != nil {
		r.describe(steady, &result)
	} else {
		result.Done, result.Open = r.scope, slot.Set{}
	}
	result.Left, result.Took = r.scope.Minus(result.Done).Minus(result.Open), time.Since(start)
	result.Rescued = r.rescue.Close()
	return result, err
}

// pursue repeats a round, each time with a new snapshot, until it is done. snap may be nil.
func (r *run) pursue(ctx context.Context, snap *topology.Snapshot, round func(context.Context, *topology.Snapshot) (done bool, err error)) error {
	// The clock starts when a round ends, as one round may spend minutes on an atomic job.
	var stalled time.Time
	progress := r.mark()
	for ; ; snap = nil {
		var done bool
		var err error
		if snap == nil {
			if snap, err = r.Cluster.Snapshot(ctx, discover.Revealed); failure.KindOf(err) == failure.Unreachable {
				err = passing{failure.Incomplete.Wrap(err)}
			}
		}
		if err == nil {
			done, err = round(ctx, snap)
		}
		if now := r.mark(); now != progress {
			stalled, progress = time.Time{}, now
		} else if stalled.IsZero() {
			stalled = time.Now()
		}
		fruitless := time.Since(cmp.Or(stalled, time.Now()))
		switch {
		case done:
			return nil
		case err != nil && !isPassing(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.Cluster.IsClosed():
			return errors.New("the connections were closed")
		case fruitless > r.patience && err == nil:
			return fmt.Errorf("no progress for %s: the changes do not hold", r.patience)
		case fruitless > r.patience:
			return fmt.Errorf("no progress for %s: %w", r.patience, err)
		case err != nil:
			r.Events.Waiting(err.Error())
			_ = wait.Sleep(ctx, min(fruitless/4, 250*time.Millisecond)) // the next round notices ctx
		}
	}
}

// mark changes whenever the run gets somewhere. A failed job counts, as it brings the last attempt,
// and with it the classic engine, nearer.
func (r *run) mark() int64 {
	result := r.tracker.result()
	return result.Keys + int64(result.Done.Len()+r.engines.failureCount())
}

// describe reads from the cluster where a failed run has left things, if the cluster will say.
func (r *run) describe(ctx context.Context, result *Result) {
	snap, err := r.Cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return
	}
	if len(snap.Live()) == len(snap.Nodes) {
		result.Open = slot.Set{}
	}
	result.Open = result.Open.Union(snap.Open().Intersect(r.scope))
	var done []slot.Set
	result.Primaries = map[topology.NodeID]topology.NodeID{}
	for _, share := range r.Nodes {
		if n := r.shardOf(snap, share.ID); n != nil {
			done, result.Primaries[share.ID] = append(done, share.After.Intersect(n.Slots)), n.ID
		}
	}
	result.Done = slot.Set{}.Union(done...).Intersect(r.scope).Minus(result.Open)
}
