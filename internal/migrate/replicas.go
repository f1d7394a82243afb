package migrate

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/wait"
)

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
