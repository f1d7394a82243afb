package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// handOver tells the target first. Told first, the source would redirect clients to a target that
// sends them back, and the slot would have no owner if the target then died. Other nodes hear the
// target's broadcast.
func (c *courier) handOver(slots slot.Set) error {
	if err := c.tellTarget(slots); err != nil {
		return err
	}
	c.ledger.HandedOver(slots)
	if err := c.confirmArrival(slots); err != nil {
		return err
	}
	c.letSourceHear(slots)
	if err := c.marks.set(c.from, slots, node.OwnedBy, c.to.ID); err != nil {
		// A source that has lost its last slot turns into a replica, and has nothing left to hear.
		if status, readErr := c.status(c.steady, c.from); readErr != nil || status.View.Me().Primary != c.to.ID {
			return err
		}
	}
	c.tracker.finish(slots)
	return nil
}

// tellTarget never sends SETSLOT where it reaches the replicas first. Should the target die before
// running it too, a replica would give the slots back to the source, and on promotion delete their keys.
func (c *courier) tellTarget(slots slot.Set) error {
	fed := c.target.Replication.Online > 0 || len(c.neededReplicas(c.snap, c.to)) > 0
	if !fed || !c.to.Server.ReplicatesMarksAndTrims() {
		return c.marks.set(c.to, slots, node.OwnedBy, c.to.ID)
	}
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if err := c.outrankTarget(); err != nil {
		return err
	}
	if err := c.awaitWrites(slots); err != nil { // again, since time has passed
		return err
	}
	if err := c.dst.ClaimImported(c.steady, slots); err != nil {
		return fmt.Errorf("claiming %s: %w", slots.Phrase(), adviseOnMemory(err))
	}
	return nil
}

// outrankTarget lets the target hear of an epoch above its own, by raising that of a node that gives
// no slots away. Only then is its claim broadcast, and a source's replica that missed the claim could
// be promoted with the slots. A helper that shares the highest epoch cannot raise it, so they take turns.
func (c *courier) outrankTarget() error {
	helpers := slices.Concat(c.neededReplicas(c.snap, c.to), c.snap.Where(func(n *topology.Node) bool {
		return n.Live() && n.Primary != c.to.ID && n != c.to && (n.IsReplica() || !c.baseline(n).Overlaps(c.scope))
	}))
	const turn = 250 * time.Millisecond
	start := time.Now()
	return wait.Poll(c.steady, 2*time.Second, func() error {
		target, err := c.dst.Epochs(c.steady)
		if err != nil || target.Highest > target.Own {
			return err
		}
		if len(helpers) > 0 {
			helper := c.Cluster.To(helpers[int(time.Since(start)/turn)%len(helpers)])
			var known node.Epochs
			if known, err = helper.Epochs(c.steady); err == nil && known.Highest == target.Own {
				err = helper.BumpEpoch(c.steady)
			}
		}
		return cmp.Or(err, passingf("%s has not heard of an epoch above its own, which it needs to announce its new slots", c.to))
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
