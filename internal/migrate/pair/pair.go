// Package pair holds one source and one target with the checks that both engines make of them, and
// what all the pairs of a run share.
package pair

import (
	"cmp"
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Pair is one source and one target, and the slots that are moving between them.
//
// The context that its methods take says when to start nothing new. Its requests use Uncancelled,
// because a request given up half-way has an unknown outcome.
type Pair struct {
	Shared                 *Shared
	Uncancelled            context.Context
	Snapshot               *topology.Snapshot
	Slots                  slot.Set
	Source, Target         *topology.Node
	SourceConn, TargetConn *node.Conn

	SourceStatus, TargetStatus node.Status // as last read
	TargetRead                 time.Time

	reservation *Reservation
	// sourceSeen and targetSeen are the same readings without the run's own work.
	sourceSeen, targetSeen continuity.Mark
	counted                *counted // nil unless the slots were counted just after a reading of both ends
}

// New sends nothing. The reservation is the target's, and may be nil if no room will be reserved.
func New(ctx context.Context, shared *Shared, snap *topology.Snapshot, m plan.Move, reservation *Reservation) *Pair {
	source, target := snap.Node(m.From), snap.Node(m.To)
	return &Pair{
		Shared: shared, Uncancelled: context.WithoutCancel(ctx), Snapshot: snap, Slots: m.Slots, reservation: reservation,
		SourceStatus: node.Status{View: source.View, Mark: continuity.Of(source)},
		TargetStatus: node.Status{View: target.View, Mark: continuity.Of(target)},
		Source:       source, Target: target, SourceConn: shared.Cluster.To(source), TargetConn: shared.Cluster.To(target),
	}
}

// ReadStatus reads any node, for no longer than a connection may take.
func (p *Pair) ReadStatus(ctx context.Context, n *topology.Node) (node.Status, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.Shared.Cluster.ConnectTimeout)
	defer cancel()
	return p.Shared.Cluster.To(n).Status(ctx)
}

// readEnd reads one end, and stops the pair if it has changed role or another tool is at work on it.
func (p *Pair) readEnd(ctx context.Context, n *topology.Node) (node.Status, error) {
	status, err := p.ReadStatus(ctx, n)
	if err != nil {
		return status, err
	}
	me := status.View.Me()
	if !me.IsPrimary() {
		return status, schedule.Passingf("%s is no longer a primary", n)
	}
	switch change := status.Lineage(continuity.Of(n)); {
	case change.Restarted:
		return status, schedule.Passingf("%s has restarted", n)
	case change.Replaced:
		return status, schedule.Passingf("%s has been a replica meanwhile", n)
	}
	ours := p.Shared.Goal.Start.Open().Union(p.Snapshot.Open().Intersect(p.Shared.Goal.Scope), p.Shared.Tracker.OpenSlots())
	if n == p.Target {
		ours = ours.Union(p.Shared.Goal.Scope) // other pairs open and close slots here between any two looks
	}
	if foreign := me.Marked().Minus(ours); !foreign.Empty() {
		return status, schedule.Interference("it has opened %s on %s", foreign.Phrase(), n)
	}
	before := p.Shared.Goal.SlotsAtStart(n)
	changed := me.Slots.Minus(before).Union(before.Minus(me.Slots)).Minus(p.Shared.Goal.Scope).Minus(p.Shared.Goal.JobSlots())
	if changed.Empty() {
		return status, nil
	}
	// It stays a primary for as long as it has a slot that its heir did not know of.
	for _, replica := range p.Snapshot.ReplicasOf(n.ID) {
		if status.View.SlotsOf(replica.ID).Overlaps(changed) {
			return status, schedule.Passingf("%s has been replaced by %s", n, replica)
		}
	}
	return status, schedule.Interference("the owner of %s has changed, according to %s", changed.Phrase(), n)
}

// ReadSource renews SourceStatus.
func (p *Pair) ReadSource(ctx context.Context) error {
	status, err := p.readEnd(ctx, p.Source)
	if err == nil {
		p.SourceStatus, p.sourceSeen = status, p.Shared.Ledger.See(status.Mark)
	}
	return err
}

// ReadTarget renews TargetStatus, and fails if the target has evicted keys.
func (p *Pair) ReadTarget(ctx context.Context) error {
	status, err := p.readEnd(ctx, p.Target)
	if err != nil {
		return err
	}
	p.TargetStatus, p.targetSeen, p.TargetRead = status, p.Shared.Ledger.See(status.Mark), time.Now()
	if p.Shared.Tracker.KeysSent() == 0 {
		return nil // nothing that it evicts can be ctl's doing yet
	}
	return guard.RequireNoEviction(p.Shared.Goal.Start.Node(p.Target.ID), p.TargetStatus.Memory)
}

// ReadEnds reads both ends, and waits for their replicas to have everything written so far. That
// is the back pressure: a move runs no faster than its slowest replica.
func (p *Pair) ReadEnds(ctx context.Context) error {
	return cmp.Or(wait.All([]*topology.Node{p.Source, p.Target}, func(n *topology.Node) error {
		if n == p.Source {
			if err := p.ReadSource(ctx); err != nil {
				return err
			}
			return p.paceBySourceReplicas(ctx)
		}
		if err := p.ReadTarget(ctx); err != nil {
			return err
		}
		return p.awaitTargetReplicas(ctx, slot.Set{})
	})...)
}

// RequireReady is the last look before more slots start to move. The ends have just been read.
func (p *Pair) RequireReady(kind engine.Kind) error {
	if p.Shared.Closing {
		return nil
	}
	if err := p.Shared.Lost.First(); err != nil {
		return err
	}
	from, to := *p.Source, *p.Target
	from.Vitals, to.Vitals = p.SourceStatus.Vitals, p.TargetStatus.Vitals
	err := guard.RequireWritable(&to)
	if err == nil && kind == engine.Classic { // MIGRATE is a write on the source too
		err = guard.RequireWritable(&from)
	}
	if err != nil {
		return schedule.Passing(unwritable{failure.Incomplete.Wrap(err)})
	}
	for _, n := range p.Snapshot.LiveShardOf(p.Target) {
		if err := p.Shared.Checker(p.Snapshot).RequireDatabases(p.Uncancelled, p.Source, n, p.SourceStatus.Keys); err != nil && (n == p.Target || !node.IsPassing(err)) {
			return failure.Incomplete.Wrap(err) // a replica that does not answer has been waited for above
		}
	}
	return failure.Incomplete.Wrap(guard.RequireCompatible(&from, &to))
}
