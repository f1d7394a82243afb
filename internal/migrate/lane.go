package migrate

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// lane is one move in progress, with the guards that both engines share.
//
// A lane's context says when to start nothing new. Its requests use steady, which never ends,
// because a request given up half-way has an unknown outcome.
type lane struct {
	*shared
	steady       context.Context
	snap         *topology.Snapshot
	slots        slot.Set
	from, to     *topology.Node
	src, dst     *node.Conn
	reservations map[topology.NodeID]*reservation

	source, target node.Status // as last read
	targetRead     time.Time
}

func (s *shared) newLane(ctx context.Context, snap *topology.Snapshot, m plan.Move, reservations map[topology.NodeID]*reservation) *lane {
	from, to := snap.Node(m.From), snap.Node(m.To)
	return &lane{
		shared: s, steady: context.WithoutCancel(ctx), snap: snap, slots: m.Slots, reservations: reservations,
		from: from, to: to, src: s.Cluster.To(from), dst: s.Cluster.To(to),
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
	if status.RunID != n.RunID {
		return status, passingf("%s has restarted", n)
	}
	ours := l.start.Open().Union(l.snap.Open().Intersect(l.scope), l.tracker.openSlots())
	if n == l.to {
		ours = ours.Union(l.scope) // other lanes open and close slots here between any two looks
	}
	if foreign := me.Marked().Minus(ours); !foreign.Empty() {
		return status, interference("it has opened %s on %s", foreign.Phrase(), n)
	}
	before := l.baseline(n)
	if changed := me.Slots.Minus(before).Union(before.Minus(me.Slots)).Minus(l.scope).Minus(l.jobSlots()); !changed.Empty() {
		return status, interference("%s changed owner on %s", changed.Phrase(), n)
	}
	return status, nil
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
	return guard.RequireNoEviction(l.start.Node(l.to.ID), l.target.Memory)
}

// readEnds reads both ends, and waits for their replicas to have everything written so far. That
// is the back pressure: a move runs no faster than its slowest replica.
func (l *lane) readEnds(ctx context.Context) error {
	for _, err := range wait.All([]*topology.Node{l.from, l.to}, func(n *topology.Node) error {
		if n == l.from {
			if err := l.readSource(ctx); err != nil {
				return err
			}
			return l.paceBySourceReplicas(ctx)
		}
		if err := l.readTarget(ctx); err != nil {
			return err
		}
		return l.awaitTargetReplicas(ctx, slot.Set{})
	}) {
		if err != nil {
			return err
		}
	}
	return nil
}

// requireReady is the last look before more slots start to move. The ends have just been read.
func (l *lane) requireReady(engine Engine) error {
	if l.closing {
		return nil
	}
	if err := l.lost.first(); err != nil {
		return err
	}
	from, to := *l.from, *l.to
	from.Vitals, to.Vitals = l.source.Vitals, l.target.Vitals
	err := guard.RequireWritable(&to)
	if err == nil && engine == Classic { // MIGRATE is a write on the source too
		err = guard.RequireWritable(&from)
	}
	if err != nil {
		return passing{unwritable{failure.Incomplete.Wrap(err)}}
	}
	for _, n := range l.snap.LiveShardOf(l.to) {
		if err := l.checker(l.snap).RequireDatabases(l.steady, l.from, n, l.source.Keys); err != nil && (n == l.to || !node.IsPassing(err)) {
			return failure.Incomplete.Wrap(err) // a replica that does not answer has been waited for above
		}
	}
	return failure.Incomplete.Wrap(guard.RequireCompatible(&from, &to))
}
