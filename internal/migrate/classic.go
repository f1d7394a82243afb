package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/wait"
)

// moveClassic takes each window of slots through the steps of the protocol together.
func (l *lane) moveClassic(ctx context.Context) error {
	c := newCourier(l, node.AsOwner)
	return c.eachWindow(ctx, func(w *window) error {
		if err := c.open(w.slots, c.from); err != nil {
			return err
		}
		if err := c.drain(ctx, w, c.requireOpen, c.migrate); err != nil {
			return err
		}
		return c.handOver(w.slots)
	})
}

// open marks the target first, so that it accepts the clients that the owner then sends to it.
func (c *courier) open(slots slot.Set, owner *topology.Node) error {
	if gone := slots.Minus(c.source.View.SlotsOf(owner.ID)); !gone.Empty() {
		return passingf("%s no longer owns %s", owner, gone.Phrase())
	}
	c.tracker.open(slots)
	if err := c.marks.set(c.to, slots, node.Importing, owner.ID); err != nil {
		return err
	}
	return c.marks.set(owner, slots, node.Migrating, c.to.ID)
}

// requireOpen makes sure that both marks still stand. Without the source's, it takes new keys;
// without the target's, it would not raise its epoch for the handover.
func (c *courier) requireOpen(slots slot.Set) error {
	source, target := c.source.View.Me(), c.target.View.Me()
	for s := range slots.Each() {
		if source.Migrating[s] != c.to.ID || target.Importing[s] == "" || !source.Slots.Has(s) {
			return passingf("slot %d is no longer marked as moving from %s to %s", s, c.from, c.to)
		}
	}
	return nil
}

// handOver tells the target first. Told first, the source would redirect clients to a target that
// sends them back, and the slot would have no owner if the target then died. Other nodes hear the
// target's broadcast.
func (c *courier) handOver(slots slot.Set) error {
	claimsFirst := replicatesMarks(c.to)
	if claimsFirst {
		if err := c.claimAheadOfReplicas(slots); err != nil {
			return err
		}
	}
	if err := c.marks.set(c.to, slots, node.OwnedBy, c.to.ID); err != nil {
		return err
	}
	if err := c.confirmOwnership(slots); err != nil {
		return err
	}
	if !claimsFirst { // a claim is broadcast only if it raised the epoch
		c.letSourceHear(slots)
	}
	if err := c.marks.set(c.from, slots, node.OwnedBy, c.to.ID); err != nil {
		// A source that has lost its last slot turns into a replica, and has nothing left to hear.
		if status, readErr := c.status(c.steady, c.from); readErr != nil || status.View.Me().Primary != c.to.ID {
			return err
		}
	}
	c.tracker.finish(slots)
	return nil
}

// claimAheadOfReplicas makes the target the owner before SETSLOT takes its replicas' marks away.
// A replica with no mark gives the slots back to the source unless its primary claims them with a
// higher epoch, and deletes their keys if it is then promoted.
func (c *courier) claimAheadOfReplicas(slots slot.Set) error {
	if err := c.dst.ClaimImported(c.steady, slots); err != nil {
		return fmt.Errorf("claiming %s: %w", slots.Phrase(), adviseOnMemory(err))
	}
	return c.awaitReplicas(c.steady, c.to, "has not learned of its primary's epoch", func(replica node.Status) bool {
		return replica.View.Knows(c.to.ID) && replica.View.Member(c.to.ID).Epoch > c.source.View.Me().Epoch
	})
}

// letSourceHear gives the target's broadcasts time to reach the source. Redis 7.2 and 7.4 send one
// for each slot; a source that reads them after being told takes the last slot for unclaimed, and
// later gives it to any stale claimant, such as a former primary that restarts.
func (c *courier) letSourceHear(slots slot.Set) {
	// Past the limit the bus is in trouble, and telling the source is the better course.
	_ = wait.Poll(c.steady, time.Second, func() error {
		status, err := c.status(c.steady, c.from)
		if err == nil && !slots.Minus(status.View.SlotsOf(c.to.ID)).Empty() {
			return passingf("%s has not heard from %s", c.from, c.to)
		}
		return nil
	})
}
