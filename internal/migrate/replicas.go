package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// lostReplicas is the replicas that a run has stopped waiting for. It then only closes what is open.
type lostReplicas struct {
	mu   sync.Mutex
	errs []*destination.ReplicaError
}

func (l *lostReplicas) add(err *destination.ReplicaError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errs = append(l.errs, err)
}

func (l *lostReplicas) has(n *topology.Node) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.errs, func(e *destination.ReplicaError) bool { return e.Replica.ID == n.ID })
}

func (l *lostReplicas) first() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.errs) == 0 {
		return nil
	}
	return l.errs[0]
}

// neededReplicas is those of a target's replicas that must have its new keys: all but the ones that
// were out of step at the start, or have joined since, and are not yet in sync.
func (s *shared) neededReplicas(snap *topology.Snapshot, to *topology.Node) []*topology.Node {
	return slices.DeleteFunc(snap.ReplicasOf(to.ID), func(n *topology.Node) bool {
		was := s.start.Node(n.ID)
		hadCopy := was != nil && s.origin(n) == s.origin(to) && (was.InSync() || (was.IsPrimary() && was.Live()))
		return (!hadCopy && !n.InSync()) || s.lost.has(n)
	})
}

// awaitTargetReplicas waits until they have what the target had when it was last read, and know
// that it owns the slots. Giving up on one is no error here, since open slots must still be closed.
func (l *lane) awaitTargetReplicas(ctx context.Context, owned slot.Set) error {
	for _, replica := range l.neededReplicas(l.snap, l.to) {
		_, err := l.watcher.Await(ctx, l.to, replica, l.target.Vitals, owned)
		if gone, ok := errors.AsType[*destination.ReplicaError](err); ok {
			l.lost.add(gone)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// hasAllReplicas goes by the target's last word.
func (l *lane) hasAllReplicas() bool {
	return l.target.Replication.Online >= len(l.neededReplicas(l.snap, l.to))
}

// paceBySourceReplicas keeps a move from outrunning the source's replicas. One that is out of touch
// is not waited for: the most that it can miss is deletions, and copies that it keeps are never
// taken for the only ones.
func (l *lane) paceBySourceReplicas(ctx context.Context) error {
	for _, replica := range l.snap.ReplicasOf(l.from.ID) {
		if !replica.InSync() || l.lost.has(replica) {
			continue
		}
		frozen := false
		err := wait.Poll(ctx, l.patience, func() error {
			status, err := l.status(ctx, replica)
			r := status.Replication
			if err == nil && (r.Offset >= l.source.Replication.Offset || !r.LinkUp || status.View.Me().Primary != l.from.ID) {
				return nil
			}
			if frozen = node.IsTimeout(err) && l.hasGivenUpOn(ctx, replica); frozen || (err != nil && !node.IsTimeout(err)) {
				return nil
			}
			err = passingf("replica %s lags", replica)
			l.Events.Waiting(err)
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

// hasGivenUpOn reports whether the source counts a silent replica as failed. So does an error,
// since a yes only ends the round.
func (l *lane) hasGivenUpOn(ctx context.Context, replica *topology.Node) bool {
	status, err := l.status(ctx, l.from)
	return err != nil || !status.View.Knows(replica.ID) || status.View.Member(replica.ID).Failing()
}

// noteLostRedundancy speaks up when a failover or a removal has left a target without a replica.
func (r *run) noteLostRedundancy(snap *topology.Snapshot, moves []plan.Move) {
	for _, move := range moves {
		to := snap.Node(move.To)
		hadReplica := slices.ContainsFunc(r.start.ReplicasOf(r.origin(to).ID), (*topology.Node).InSync)
		if hadReplica && len(snap.ReplicasOf(to.ID)) == 0 && !slices.Contains(r.warned, to.ID) {
			r.warned = append(r.warned, to.ID)
			r.Events.Notice(event.RedundancyLost.Noticef("%s has no replica now, so the keys that move there have a single copy until it gets one", to))
		}
	}
}
