package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/admin"
	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/rescue"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/wait"
)

var errOtherTool = errors.New("another tool is moving slots")

const adviceOtherTool = "let it finish or stop it, then: ctl check ADDR"

// passing is an error that reading the cluster again may explain or outlast.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

func passingf(format string, args ...any) error { return passing{fmt.Errorf(format, args...)} }

func isPassing(err error) bool {
	_, marked := errors.AsType[passing](err)
	return marked || node.IsPassing(err)
}

// run is one execution of a plan. It keeps no record of progress that matters: the cluster is the
// record, and each round reads from it what is left to do.
type run struct {
	Mover
	*Prepared
	admin    admin.Admin
	patience time.Duration // how long to go without progress before giving up
	scope    slot.Set
	tracker  *tracker
	rates    rates
	rescue   *rescue.Writer
	engines  *engineChoice

	warned      []topology.NodeID
	strange     slot.Set // slots in a state that gossip may yet explain, and since when
	strangeFrom time.Time
}

// Run carries out a prepared plan, and succeeds only once every node that answers shows the result.
// When ctx ends, it finishes the slots that it has opened and returns the cause.
func (m Mover) Run(ctx context.Context, p *Prepared) (Result, error) {
	const electionAndSlack = 10 * time.Second
	r := &run{Mover: m, Prepared: p, scope: p.Scope(), patience: 2*p.Snapshot.NodeTimeout() + electionAndSlack}
	// Each wait is brief, because the next round may find that the question has changed.
	r.admin = admin.Admin{Cluster: m.Cluster, Wait: 2 * time.Second, Waiting: m.Events.Waiting}
	r.tracker, r.rates, r.engines = newTracker(m.Events, p), newRates(m.Options), newEngineChoice(p.Routes)
	r.rescue = &rescue.Writer{Dir: m.RescueDir, Notice: m.Events.Notice}
	start := time.Now()

	steady := context.WithoutCancel(ctx)
	err := r.pursue(ctx, r.scope, true)
	if open := r.tracker.openSlots(); ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) && !open.Empty() {
		if closing := r.pursue(steady, open, false); closing != nil {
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

// pursue works in rounds until the slots are whole and, if toGoal, where the plan wants them.
func (r *run) pursue(ctx context.Context, slots slot.Set, toGoal bool) error {
	const freshFor = time.Second
	snap := r.Snapshot
	if time.Since(r.taken) > freshFor || !toGoal {
		snap = nil
	}
	lastProgress, progress := time.Now(), r.tracker.mark()
	for ; ; snap = nil {
		var done bool
		var err error
		if snap == nil {
			if snap, err = r.Cluster.Snapshot(ctx, discover.Revealed); failure.KindOf(err) == failure.Unreachable {
				err = passing{failure.Incomplete.Wrap(err)}
			}
		}
		if err == nil {
			done, err = r.round(ctx, snap, slots, toGoal)
		}
		if now := r.tracker.mark(); now != progress {
			lastProgress, progress = time.Now(), now
		}
		switch {
		case done:
			return nil
		case err != nil && !isPassing(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.Cluster.IsClosed():
			return errors.New("the connections were closed")
		case time.Since(lastProgress) > r.patience && err == nil:
			return fmt.Errorf("no progress for %s: the changes do not hold", r.patience)
		case time.Since(lastProgress) > r.patience:
			return fmt.Errorf("no progress for %s: %w", r.patience, err)
		case err != nil:
			r.Events.Waiting(err.Error())
			_ = wait.Sleep(ctx, min(time.Since(lastProgress)/4, 250*time.Millisecond)) // the next round notices ctx
		}
	}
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
	for _, share := range r.Nodes {
		if n := r.shardOf(snap, share.ID); n != nil {
			done = append(done, share.After.Intersect(n.Slots))
		}
	}
	result.Done = slot.Set{}.Union(done...).Intersect(r.scope).Minus(result.Open)
}

// shardOf is the live primary that stands for one of the plan's primaries now, or nil.
func (r *run) shardOf(snap *topology.Snapshot, id topology.NodeID) *topology.Node {
	var best *topology.Node
	for _, member := range append([]topology.NodeID{id}, topology.IDs(r.Snapshot.ReplicasOf(id))...) {
		if n := snap.Node(member); n != nil && n.Live() && n.IsPrimary() && (best == nil || n.Epoch > best.Epoch) {
			best = n
		}
	}
	return best
}
