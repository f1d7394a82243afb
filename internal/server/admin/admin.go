// Package admin changes membership and roles, and waits until the cluster agrees on the result.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Admin runs steps on a cluster.
type Admin struct {
	Cluster *discover.Cluster
	// Wait bounds each wait for the cluster to agree, or for a replica to sync.
	Wait time.Duration
	// ExtendsWait lets a sync that makes progress outlast Wait. It is false if the operator set the limit.
	ExtendsWait bool
	// Waiting hears what a wait is waiting for, each time it looks.
	Waiting func(reason error)
}

// Run does the steps in order. A run of steps with one action is done together, except that
// failovers go one at a time.
func (a Admin) Run(ctx context.Context, steps []plan.Step) error {
	for len(steps) > 0 {
		n := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Action != steps[0].Action })
		if steps[0].Action == plan.Failover {
			n = 1
		} else if n < 0 {
			n = len(steps)
		}
		if err := a.Cluster.RenewLease(ctx); err != nil {
			return err
		}
		snap, err := a.snapshotFor(ctx, steps[:n])
		if err != nil {
			return err
		}
		if err := a.runTogether(ctx, snap, steps[:n]); err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

func (a Admin) snapshotFor(ctx context.Context, steps []plan.Step) (*topology.Snapshot, error) {
	switch steps[0].Action {
	case plan.CancelJobs:
		return a.Cluster.Snapshot(ctx, discover.Full)
	case plan.Remove, plan.Replicate, plan.AwaitSync:
		var ids []topology.NodeID
		for _, step := range steps {
			ids = append(ids, step.Node)
		}
		return a.AwaitLoaded(ctx, discover.Views, ids...)
	}
	return a.Cluster.Snapshot(ctx, discover.Views)
}

func (a Admin) runTogether(ctx context.Context, snap *topology.Snapshot, steps []plan.Step) error {
	action := steps[0].Action
	if action == plan.Remove {
		return a.remove(ctx, snap, steps)
	}
	var ids []topology.NodeID
	for _, step := range steps {
		if n := snap.Node(step.Node); n == nil || !n.Live() {
			return fmt.Errorf("%s no longer answers", snap.Name(step.Node))
		}
		ids = append(ids, step.Node)
	}
	if err := errors.Join(wait.All(steps, func(step plan.Step) error { return a.start(ctx, snap, step) })...); err != nil {
		return err
	}
	switch action {
	case plan.Join, plan.Assert:
		agreement := topology.Everyone
		agreement.Ignore = snap.Open() // a Redis node ignores gossip about a slot that it imports
		return a.Agree(ctx, agreement, nil)
	case plan.LearnAddress:
		return a.awaitAddresses(ctx, ids)
	case plan.Replicate, plan.AwaitSync:
		return a.AwaitSync(ctx, ids...)
	case plan.Takeover:
		return a.Agree(ctx, topology.Among(ids...), func(snap *topology.Snapshot) error { return promoted(snap, ids...) })
	case plan.Failover:
		return a.awaitFailover(ctx, snap, steps[0])
	}
	return nil
}

func (a Admin) start(ctx context.Context, snap *topology.Snapshot, step plan.Step) error {
	n := snap.Node(step.Node)
	conn := a.Cluster.To(n)
	switch step.Action {
	case plan.Claim:
		if n.Epoch == 0 && len(n.View.Members) == 1 { // the server takes an epoch only then
			if err := conn.SetEpoch(ctx, step.Epoch); err != nil {
				return err
			}
		}
		return conn.AddSlots(ctx, step.Slots)
	case plan.Release:
		return conn.DelSlots(ctx, step.Slots.Intersect(n.Slots))
	case plan.CopyLibraries:
		return a.copyLibraries(ctx, conn, snap.Node(step.Peer))
	case plan.Replicate:
		return a.onceLoaded(ctx, func() error { return conn.Replicate(ctx, step.Peer) })
	case plan.Failover:
		if !n.InSync() || n.Primary != step.Peer {
			return fmt.Errorf("%s is no longer a replica in sync with %s", n, snap.Name(step.Peer))
		}
	case plan.Takeover:
		if old := snap.PrimaryOf(n.Primary); old != nil && old.Live() {
			return fmt.Errorf("%s answers again, so %s was not forced to replace it", old, n)
		}
		if n.IsPrimary() {
			return nil // elected meanwhile
		}
		if !step.LosesData && !n.HasTrustedCopy() {
			return fmt.Errorf("%s was not promoted, because it no longer has its primary's data", n)
		}
		if snap.IsChained(n) { // it would take over the slots of the replica that it follows, which has none
			if err := conn.Replicate(ctx, step.Peer); err != nil {
				return err
			}
		}
		return conn.Takeover(ctx)
	case plan.LearnAddress:
		return a.correctAddress(ctx, n, snap.Node(step.Peer))
	case plan.Assert:
		return cmp.Or(conn.BumpEpoch(ctx), a.breakTies(ctx, snap, n, step.Slots))
	case plan.CancelJobs:
		return a.cancelJobsOn(ctx, snap, n, step)
	}
	return nil // a Join or a Failover is sent by the wait for it, which may have to repeat it
}

func (a Admin) copyLibraries(ctx context.Context, to *node.Conn, from *topology.Node) error {
	if from == nil || !from.Live() {
		return errors.New("the node to copy function libraries from no longer answers")
	}
	return to.CopyLibrariesFrom(ctx, a.Cluster.To(from))
}

// breakTies is for nodes that credit the slots to a third node with the owner's own epoch. An owner
// that has the highest epoch cannot raise it, so they forget their belief and take its next claim.
func (a Admin) breakTies(ctx context.Context, snap *topology.Snapshot, owner *topology.Node, slots slot.Set) error {
	for _, observer := range snap.Live() {
		for _, m := range observer.View.Members {
			if m.ID != owner.ID && m.ID != observer.ID && m.Epoch == owner.Epoch {
				if err := a.Cluster.To(observer).DelSlots(ctx, m.Slots.Intersect(slots).Intersect(owner.Slots)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
