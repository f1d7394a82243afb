package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/wait"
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
	ledger   *ledger.Ledger
	watcher  destination.Watcher
	lost     lostReplicas
	closing  bool       // the run is over but for its open slots
	claiming sync.Mutex // one lane's claim would use up the epoch that another has arranged
}

// run is one execution of a plan, in rounds that each read from the cluster what is left to do.
type run struct {
	*shared
	// stale is the leftovers found at the start. Once they are gone, live keys may move in.
	stale       plan.Layout
	warned      []topology.NodeID
	sawLoss     bool
	returning   bool     // it takes slots back after another run, so they go no further
	strange     slot.Set // slots in a state that gossip may yet explain, and since when
	strangeFrom time.Time
}

func (m Mover) newRun(p *Prepared) *run {
	r := &run{stale: plan.Leftovers(p.Snapshot), returning: p.returning, shared: &shared{
		Mover:  m,
		course: course{Plan: p.Plan, start: p.Snapshot, scope: p.Scope(), repair: p.repair},
		// Each wait is brief, because the next round may find that the question has changed.
		admin:    admin.Admin{Cluster: m.Cluster, Wait: 2 * time.Second, Waiting: m.Events.Waiting},
		patience: guard.Patience(p.Snapshot),
		survey:   p.survey,
		tracker:  newTracker(m.Events, p),
		rates:    newRates(m.Options),
		rescue:   &rescue.Writer{Dir: m.RescueDir, Notice: m.Events.Notice},
		engines:  newEngineChoice(p.Routes),
	}}
	r.repair.Leftovers = r.stale
	r.repair.Doubted = plan.DoubtfulStrays(p.Snapshot, r.repair)
	r.ledger = ledger.New(p.Snapshot, r.involved())
	r.watcher = destination.Watcher{Pool: m.Cluster.Pool, Start: p.Snapshot, Patience: r.patience, Waiting: m.Events.Waiting}
	return r
}

// Run carries out a prepared plan, and succeeds only once every node that answers shows the result
// and the keys are accounted for. When ctx ends, it finishes the slots that it has opened and
// returns the cause.
func (m Mover) Run(ctx context.Context, p *Prepared) (Result, error) {
	const freshFor = time.Second
	r, first := m.newRun(p), p.Snapshot
	if time.Since(p.taken) > freshFor {
		first = nil
	}
	start := time.Now()
	err := r.pursue(ctx, first, r.round)
	result := r.result()
	if err != nil {
		result, err = r.stop(ctx, err)
	}
	if err == nil {
		result.Done, result.Open = r.scope, slot.Set{}
	}
	result.Left, result.Took = r.scope.Minus(result.Done).Minus(result.Open), time.Since(start)
	result.Rescued = append(r.rescue.Close(), result.Rescued...)
	return result, err
}

// result counts keys on the targets. For slots that have not changed owner, it has what was sent.
func (r *run) result() Result {
	result := r.tracker.result()
	counted, before, after := r.ledger.Totals()
	others := r.tracker.sentOf(slot.All().Minus(counted))
	result.KeysBefore, result.Keys = before+others, after+others
	return result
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
			snap, err = r.observe(ctx)
		}
		if err == nil {
			r.ledger.Follow(snap, r.primaryIn(snap))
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
			r.Events.Waiting(err)
			_ = wait.Sleep(ctx, min(fruitless/4, 250*time.Millisecond)) // the next round notices ctx
		}
	}
}

func (r *run) observe(ctx context.Context) (snap *topology.Snapshot, err error) {
	if err = r.Cluster.RenewLease(ctx); err == nil {
		snap, err = r.Cluster.Snapshot(ctx, discover.Revealed)
	}
	if failure.KindOf(err) == failure.Unreachable {
		err = passing{err}
	}
	return snap, failure.Incomplete.Wrap(err)
}

// mark changes whenever the run gets somewhere. A failed job counts, as it brings the last attempt,
// and with it the classic engine, nearer.
func (r *run) mark() int64 {
	result := r.tracker.result()
	return result.Keys + int64(result.Done.Len()+r.engines.failureCount())
}
