package pair

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
)

// LostReplicas is the replicas that a run has stopped waiting for. It then only closes what is open.
type LostReplicas struct {
	mu   sync.Mutex
	errs []*destination.ReplicaError
}

func (l *LostReplicas) add(err *destination.ReplicaError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errs = append(l.errs, err)
}

// Has reports whether n is one of them.
func (l *LostReplicas) Has(n *topology.Node) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.errs, func(e *destination.ReplicaError) bool { return e.Replica.ID == n.ID })
}

// First is the error of the first one, or nil.
func (l *LostReplicas) First() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.errs) == 0 {
		return nil
	}
	return l.errs[0]
}

// NeededReplicas is those of a target's replicas that must have its new keys: all but the ones that
// were out of step at the start, or have joined since, and are not yet in sync.
func (s *Shared) NeededReplicas(snap *topology.Snapshot, to *topology.Node) []*topology.Node {
	return slices.DeleteFunc(snap.ReplicasOf(to.ID), func(n *topology.Node) bool {
		was := s.Goal.Start.Node(n.ID)
		hadCopy := was != nil && s.Goal.PrimaryAtStart(n) == s.Goal.PrimaryAtStart(to) && (was.InSync() || (was.IsPrimary() && was.Live()))
		return (!hadCopy && !n.InSync()) || s.Lost.Has(n)
	})
}

// awaitTargetReplicas waits until they have what the target had when it was last read, and know
// that it owns the slots. Giving up on one is no error here, since open slots must still be closed.
func (p *Pair) awaitTargetReplicas(ctx context.Context, owned slot.Set) error {
	for _, replica := range p.Shared.NeededReplicas(p.Snapshot, p.Target) {
		_, err := p.Shared.watcher.Await(ctx, p.Target, replica, p.TargetStatus.Vitals, owned)
		if gone, ok := errors.AsType[*destination.ReplicaError](err); ok {
			p.Shared.Lost.add(gone)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// MayFeedReplicas reports whether the target has a replica online, or one that may return at any moment.
func (p *Pair) MayFeedReplicas() bool {
	hasLost := slices.ContainsFunc(p.Snapshot.ReplicasOf(p.Target.ID), p.Shared.Lost.Has)
	return hasLost || p.TargetStatus.Replication.Online > 0 || len(p.Shared.NeededReplicas(p.Snapshot, p.Target)) > 0
}

// HasAllReplicas reports whether the needed replicas were online when the target was last read.
func (p *Pair) HasAllReplicas() bool {
	return p.TargetStatus.Replication.Online >= len(p.Shared.NeededReplicas(p.Snapshot, p.Target))
}

// paceBySourceReplicas keeps a move from outrunning the source's replicas. One that is out of touch
// is not waited for: the most that it can miss is deletions, and copies that it keeps are never
// taken for the only ones.
func (p *Pair) paceBySourceReplicas(ctx context.Context) error {
	for _, replica := range p.Snapshot.ReplicasOf(p.Source.ID) {
		if !replica.InSync() || p.Shared.Lost.Has(replica) {
			continue
		}
		status, err := p.Shared.watcher.KeepPace(ctx, p.Source, replica, p.SourceStatus.Vitals)
		if lagging, ok := errors.AsType[*destination.ReplicaError](err); ok {
			return schedule.Passingf("%s", lagging) // it holds nothing that would have to move back
		}
		if err != nil {
			return err
		}
		if status.RunID != "" { // it has answered
			p.Shared.Ledger.See(status.Mark)
		}
	}
	return nil
}
