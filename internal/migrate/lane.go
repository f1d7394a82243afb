package migrate

import (
	"context"
	"time"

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
