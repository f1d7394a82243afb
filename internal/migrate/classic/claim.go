package classic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/handover"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// claim makes the target the owner, in the way that the handover has chosen. Other nodes hear the
// target's broadcast.
func (c *copier) claim(slots slot.Set, how handover.Request) error {
	if how == handover.ClaimInTransaction {
		if err := c.pair.TargetConn.ClaimImported(c.pair.Uncancelled, slots); err != nil {
			return fmt.Errorf("claiming %s: %w", slots.Phrase(), adviseOnMemory(err))
		}
	} else if err := c.assign(slots, how == handover.ClaimBehindWrite); err != nil {
		if serversOf(c.pair.Target.Server) == handover.Valkey {
			c.shared.Ledger.ClaimFailed(slots, c.pair.TargetStatus.Mark)
		}
		return err
	}
	c.shared.Ledger.HandedOver(slots)
	c.shared.Lookout.Release(c.pair.Source, slots)
	return nil
}

// assign spares the cluster a broadcast for each slot, unless the target could evict to queue the steps.
func (c *copier) assign(slots slot.Set, behindWrite bool) error {
	const fewestWorthwhile = 8
	target := c.pair.TargetStatus
	isWorthwhile := target.Server.BroadcastsEachClaim() && slots.Len() >= fewestWorthwhile
	if !isWorthwhile || target.Memory.Tight() || !c.targetRunsTransactions() {
		return c.marks.set(c.pair.Target, slots, node.OwnedBy, c.pair.Target.ID, behindWrite)
	}
	if err := c.pair.TargetConn.TakeSlotsAtOnce(c.pair.Uncancelled, slots.List()); err != nil {
		return fmt.Errorf("SETSLOT %s: %w", node.OwnedBy, err)
	}
	return nil
}

// confirmArrival also reads the epoch of the claim, by which an heir of the source is told to have
// been elected before or after it.
func (c *copier) confirmArrival(slots slot.Set) error {
	if len(c.pair.Snapshot.ReplicasOf(c.pair.Source.ID)) > 0 {
		epochs, err := c.pair.TargetConn.Epochs(c.pair.Uncancelled)
		if err != nil {
			return err
		}
		c.shared.Ledger.Claimed(slots, epochs.Own)
	}
	return c.pair.ConfirmArrival(slots)
}

// outrankTarget lets the target hear of an epoch above its own, by raising that of a node that gives
// no slots away. Only then is its claim broadcast, and a source's replica that missed the claim could
// be promoted with the slots. A helper that shares the highest epoch cannot raise it, so they take turns.
func (c *copier) outrankTarget() error {
	helpers := slices.Concat(c.shared.NeededReplicas(c.pair.Snapshot, c.pair.Target), c.pair.Snapshot.Where(func(n *topology.Node) bool {
		return n.Live() && n.Primary != c.pair.Target.ID && n != c.pair.Target && (n.IsReplica() || !c.shared.Goal.SlotsAtStart(n).Overlaps(c.shared.Goal.Scope))
	}))
	// The source's own replicas are a last resort: a new epoch there would hide when one of them was elected.
	ofSource := func(n *topology.Node) bool { return n.Primary == c.pair.Source.ID }
	if others := slices.DeleteFunc(slices.Clone(helpers), ofSource); len(others) > 0 {
		helpers = others
	}
	const turn = 250 * time.Millisecond
	start := time.Now()
	return wait.Poll(c.pair.Uncancelled, 2*time.Second, func() error {
		target, err := c.pair.TargetConn.Epochs(c.pair.Uncancelled)
		if err != nil || target.Highest > target.Own {
			return err
		}
		if len(helpers) > 0 {
			helper := c.shared.Cluster.To(helpers[int(time.Since(start)/turn)%len(helpers)])
			var known node.Epochs
			if known, err = helper.Epochs(c.pair.Uncancelled); err == nil && known.Highest == target.Own {
				err = helper.BumpEpoch(c.pair.Uncancelled)
			}
		}
		return cmp.Or(err, schedule.Passingf("%s cannot announce its new slots yet, because it has not seen a config epoch higher than its own", c.pair.Target))
	})
}

// letSourceHear gives the target's broadcasts time to reach the source. Redis 7.2 and 7.4 send one
// for each slot; a source that reads them after being told takes the last slot for unclaimed, and
// later gives it to any stale claimant, such as a former primary that restarts.
func (c *copier) letSourceHear(slots slot.Set) error {
	return wait.Poll(c.pair.Uncancelled, time.Second, func() error {
		ctx, cancel := context.WithTimeout(c.pair.Uncancelled, c.shared.Cluster.ConnectTimeout)
		defer cancel()
		view, err := c.pair.SourceConn.View(ctx)
		if err == nil && !slots.Minus(view.SlotsOf(c.pair.Target.ID)).Empty() {
			return schedule.Passingf("%s has not yet learned that %s owns the slots", c.pair.Source, c.pair.Target)
		}
		return nil
	})
}
