package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

const lookInterval = 200 * time.Millisecond

// run is a roll under way.
type run struct {
	action  *Action
	session *operation.Session
	changed bool
}

func (r *run) all(ctx context.Context) error {
	// Uptimes are whole seconds, so a later run can tell a restart from the cutoff only if they lie apart.
	const apart = 1500 * time.Millisecond
	if err := wait.Sleep(ctx, time.Until(r.action.Cutoff.Add(apart))); err != nil {
		return err
	}
	snap, err := r.awaitHealthy(ctx)
	if err != nil {
		return err
	}
	for i := range r.action.Steps {
		step := &r.action.Steps[i]
		n := snap.Node(step.Node)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case n == nil:
			return fmt.Errorf("%s is no longer a member", r.action.Snapshot.Name(step.Node))
		case step.Kind == Restart:
			err = r.restart(ctx, snap, n, *step)
		default:
			err = r.changeRoles(ctx, snap, n, step)
		}
		before := snap
		if err == nil {
			snap, err = r.awaitHealthy(ctx)
		}
		if err == nil {
			err = requireNoOtherRestart(before, snap, *step)
		}
		if err != nil {
			return err
		}
		step.Done = true
	}
	return nil
}

func (r *run) say(format string, args ...any) {
	r.session.Events.Notice(event.RollStep.Noticef(format, args...))
}

// awaitHealthy returns the snapshot from which the next step takes the roles.
func (r *run) awaitHealthy(ctx context.Context) (*topology.Snapshot, error) {
	if err := r.session.Cluster.RenewLease(ctx); err != nil {
		return nil, err
	}
	snap, err := r.session.Cluster.Await(ctx, discover.Full, r.session.Wait, func(snap *topology.Snapshot) error {
		err := requireHealthy(snap, health.Examine(snap), r.action.due)
		if err != nil {
			r.session.Events.Waiting(err)
			r.correctAddresses(ctx, snap)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("after %s, the cluster is not healthy: %w", r.session.Wait, err)
	}
	return snap, err
}

// correctAddresses is for a node that came back at another IP, and gives clients the old one until a peer meets it.
func (r *run) correctAddresses(ctx context.Context, snap *topology.Snapshot) {
	for _, n := range snap.Live() {
		if witness := snap.WitnessOfStaleIP(n); witness != nil && r.changed {
			_ = r.session.Cluster.To(witness).Meet(ctx, n) // the next look shows whether it worked
		}
	}
}

func (r *run) changeRoles(ctx context.Context, snap *topology.Snapshot, n *topology.Node, step *Step) (err error) {
	primary := snap.PrimaryOf(n.ID)
	switch {
	case step.Kind == Failback && primary == n:
		return nil
	case primary == nil, step.Kind == Failover && primary.ID != step.Peer:
		return fmt.Errorf("roles have changed, and %s no longer follows %s", n, snap.Name(step.Peer))
	case step.Kind == Failover:
		n, err = successor(snap, primary, n.ID, unfitToLead)
	default:
		if err = cmp.Or(unfitToLead(snap, n), guard.RequireFollower(n, primary)); err != nil {
			err = fmt.Errorf("%s cannot become the primary again: %w", n, err)
		}
	}
	if err != nil {
		return err
	}
	if err := r.awaitStream(ctx, n, primary); err != nil {
		return err
	}
	step.Node, step.Peer, r.changed = n.ID, primary.ID, true
	r.say("promoting %s in place of %s", n, primary)
	adm := r.session.Admin()
	if err := adm.Promote(ctx, n.ID, primary.ID); err != nil {
		return err
	}
	return adm.Agree(ctx, topology.Among(topology.IDs(snap.LiveShardOf(primary))...), nil)
}

// awaitStream lets a replica catch up before a failover, which holds the shard's writes until it has.
func (r *run) awaitStream(ctx context.Context, replica, primary *topology.Node) error {
	// After a full sync, a primary may send nothing until the replica's next acknowledgement.
	const betweenAcks = 1100 * time.Millisecond
	if err := wait.Sleep(ctx, betweenAcks); err != nil {
		return err
	}
	goal, err := r.session.Cluster.To(primary).Vitals(ctx)
	if err != nil {
		return err
	}
	watcher := destination.Watcher{Pool: r.session.Cluster.Pool, Patience: r.session.Wait, Waiting: r.session.Events.Waiting}
	_, err = watcher.Await(ctx, primary, replica, goal, slot.Set{})
	return err
}

func (r *run) restart(ctx context.Context, snap *topology.Snapshot, n *topology.Node, step Step) error {
	if err := requireRestartable(snap, n, step); err != nil {
		return err
	}
	if step.Downtime && n.IsPrimary() {
		return r.restartLone(ctx, n)
	}
	_, err := r.replaceProcess(ctx, n)
	return err
}

// replaceProcess runs the command, and returns the node once it answers as a new process that has loaded its data.
func (r *run) replaceProcess(ctx context.Context, old *topology.Node) (*topology.Node, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	r.say("restarting %s", old)
	r.changed = true
	if err := r.action.Command.run(ctx, old); err != nil {
		return nil, fmt.Errorf("the command for %s %w", old, err)
	}
	// A command may only ask for the restart, but that does not take as long as loading can.
	toStop := r.session.Wait
	if r.session.Admin().ExtendsWait {
		toStop = min(toStop, 30*time.Second)
	}
	cluster, start := r.session.Cluster, time.Now()
	snap, err := cluster.Await(ctx, discover.Views, r.session.Wait, func(snap *topology.Snapshot) (err error) {
		switch n := snap.Node(old.ID); {
		case n == nil:
			err = errors.New("it is no longer a member")
		case !n.Live():
			err = errors.New("it " + n.Fault.Detail)
		case n.RunID == "":
			err = errors.New("it does not let this user run INFO")
		case n.RunID == old.RunID && time.Since(start) < toStop:
			err = errors.New("it is still the same process")
		default:
			return nil
		}
		r.session.Events.Waiting(fmt.Errorf("%s to restart: %w", old, err))
		return err
	})
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%s has not restarted after %s: %w", old, r.session.Wait, err)
	}
	n := snap.Node(old.ID)
	if n.RunID == old.RunID {
		return nil, fmt.Errorf("the command exited 0, but after %s, %s is still the same process", toStop, old)
	}
	delete(r.action.due, n.ID)
	if err := cluster.RenewLease(ctx); err != nil {
		return nil, err
	}
	return n, cluster.Lease(ctx, []*topology.Node{n})
}
