package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/guard"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/wait"
)

// lane is one move in progress, with the guards that both engines share.
//
// A lane's context says when to start nothing new. Its requests use steady, which never ends,
// because a request given up half-way has an unknown outcome.
type lane struct {
	*run
	steady       context.Context
	snap         *topology.Snapshot
	slots        slot.Set
	from, to     *topology.Node
	src, dst     *node.Conn
	reservations map[topology.NodeID]*reservation

	source, target node.Status // as last read
	targetRead     time.Time
}

func (r *run) newLane(ctx context.Context, snap *topology.Snapshot, m plan.Move, reservations map[topology.NodeID]*reservation) *lane {
	from, to := snap.Node(m.From), snap.Node(m.To)
	return &lane{
		run: r, steady: context.WithoutCancel(ctx), snap: snap, slots: m.Slots, reservations: reservations,
		from: from, to: to, src: r.Cluster.To(from), dst: r.Cluster.To(to),
	}
}

func (l *lane) status(ctx context.Context, n *topology.Node) (node.Status, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.Cluster.ConnectTimeout)
	defer cancel()
	return l.Cluster.To(n).Status(ctx)
}

// readEnd reads one end, and stops the lane if it has changed role or another tool is at work on it.
func (l *lane) readEnd(ctx context.Context, n *topology.Node) (node.Status, error) {
	status, err := l.status(ctx, n)
	if err != nil {
		return status, err
	}
	me := status.View.Me()
	if !me.IsPrimary() {
		return status, passingf("%s is no longer a primary", n)
	}
	ours := l.Snapshot.Open().Union(l.snap.Open().Intersect(l.scope), l.tracker.openSlots())
	if n == l.to {
		ours = ours.Union(l.scope) // other lanes open and close slots here between any two looks
	}
	if foreign := me.Marked().Minus(ours); !foreign.Empty() {
		return status, failure.Incomplete.Errorf("%w: it has opened %s on %s", errOtherTool, foreign.Phrase(), n).Next(adviceOtherTool)
	}
	before := l.baseline(n)
	if changed := me.Slots.Minus(before).Union(before.Minus(me.Slots)).Minus(l.scope).Minus(l.jobSlots()); !changed.Empty() {
		return status, failure.Incomplete.Errorf("%w: %s changed owner on %s", errOtherTool, changed.Phrase(), n).Next(adviceOtherTool)
	}
	return status, nil
}

// jobSlots is the slots that were already moving atomically when the plan was made.
func (r *run) jobSlots() (slots slot.Set) {
	for _, job := range r.Snapshot.Jobs() {
		slots = slots.Union(job.Slots)
	}
	return slots
}

func (l *lane) readSource(ctx context.Context) (err error) {
	l.source, err = l.readEnd(ctx, l.from)
	return err
}

func (l *lane) readTarget(ctx context.Context) (err error) {
	if l.target, err = l.readEnd(ctx, l.to); err != nil {
		return err
	}
	l.targetRead = time.Now()
	if l.tracker.result().Keys == 0 {
		return nil // nothing that it evicts can be ctl's doing yet
	}
	return guard.RequireNoEviction(l.Snapshot.Node(l.to.ID), l.target.Memory)
}

// readEnds reads both ends, and waits for their replicas to have everything written so far. That
// is the back pressure: a move runs no faster than its slowest replica.
func (l *lane) readEnds(ctx context.Context) error {
	for _, err := range wait.All([]*topology.Node{l.from, l.to}, func(n *topology.Node) error {
		read, status := l.readSource, &l.source
		if n == l.to {
			read, status = l.readTarget, &l.target
		}
		if err := read(ctx); err != nil {
			return err
		}
		offset := status.Replication.Offset
		return l.awaitReplicas(ctx, n, "lags", func(replica node.Status) bool { return replica.Replication.Offset >= offset })
	}) {
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitReplicas waits until each of a primary's replicas is ready, or could no longer be elected.
func (l *lane) awaitReplicas(ctx context.Context, primary *topology.Node, otherwise string, ready func(node.Status) bool) error {
	for _, replica := range l.snap.ReplicasOf(primary.ID) {
		if !replica.InSync() {
			continue
		}
		frozen := false
		err := wait.Poll(ctx, l.patience, func() error {
			status, err := l.status(ctx, replica)
			if err == nil && (ready(status) || !status.Replication.LinkUp || status.View.Me().Primary != primary.ID) {
				return nil
			}
			if err != nil && !node.IsTimeout(err) {
				return nil
			}
			if frozen = err != nil && l.hasGivenUpOn(ctx, primary, replica); frozen {
				return nil
			}
			err = passingf("replica %s %s", replica, otherwise)
			l.Events.Waiting(err.Error())
			return err
		})
		if frozen {
			return passingf("replica %s has failed", replica) // the next round leaves it out
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasGivenUpOn reports whether the primary counts a silent replica as failed.
func (l *lane) hasGivenUpOn(ctx context.Context, primary, replica *topology.Node) bool {
	status, err := l.status(ctx, primary)
	return err != nil || !status.View.Knows(replica.ID) || status.View.Member(replica.ID).Failing()
}

// confirmOwnership waits for the target's replicas to know of its new slots, since one promoted
// without that knowledge would leave them with no owner.
func (l *lane) confirmOwnership(slots slot.Set) error {
	err := l.awaitReplicas(l.steady, l.to, "has not learned of its new slots", func(replica node.Status) bool {
		return slots.Minus(replica.View.SlotsOf(l.to.ID)).Empty()
	})
	if err != nil {
		return fmt.Errorf("handing over %s: %w", slots.Phrase(), err)
	}
	return nil
}
