package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/guard"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/pace"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/usage"
	"github.com/ctl/ctl/internal/wait"
)

// classic moves a lane's slots in windows, each step of the protocol done for a whole window.
type classic struct {
	*lane
	delay    time.Duration
	largest  guard.SizeLimit
	transfer node.Transfer
	reader   *usage.Reader
	// The sizes of a window in keys, of a SETSLOT round trip in slots, and of a MIGRATE one in cost.
	windows, marks, batches pace.Pacer
	// sourceWins says whose copy of a key on both ends the clients see.
	sourceWins bool
	discards   bool // the source's keys are stale, and are saved and deleted instead of sent
	// owner is the slots' owner while keys are gathered into a target that is only importing them.
	owner     *topology.Node
	unwatched int64 // bytes sent since the target was last read
}

func newClassic(l *lane, access node.Access) *classic {
	c := &classic{lane: l, delay: l.src.Delay(l.steady), sourceWins: access == node.AsOwner}
	c.largest = guard.KeyLimit(l.snap, l.to)
	c.transfer = node.Transfer{To: migrateAddr(l.from, l.to, l.Cluster.TLS != nil), Timeout: l.stallBudget(l.snap)}
	c.reader = usage.NewReader(l.MaxStall, c.delay, l.from.Memory)
	c.reader.Access, c.reader.TrustAbove = access, c.largest.Bytes
	// Multi-key commands on an open slot get TRYAGAIN, so a window lasts a fraction of a second,
	// or long enough for its fixed round trips not to dominate.
	const windowTime, tripsPerWindow = 200 * time.Millisecond, 100
	c.windows = pace.Pacer{Target: max(windowTime, tripsPerWindow*c.delay), Floor: 256, Ceiling: 16 << 10}
	c.marks = pace.Pacer{Target: l.MaxStall, Delay: c.delay, Floor: fewestMarks, Ceiling: mostWindowSlots}
	c.batches = pace.Pacer{Target: l.MaxStall, Delay: c.delay, Floor: 16 * costPerKey, Ceiling: 1 << 20}
	return c
}

func (l *lane) moveClassic(ctx context.Context) error {
	c := newClassic(l, node.AsOwner)
	return c.eachWindow(ctx, func(w *window) error {
		if err := c.open(w.slots, c.from); err != nil {
			return err
		}
		if err := c.drain(ctx, w, c.requireOpen); err != nil {
			return err
		}
		return c.handOver(w.slots)
	})
}

// open marks the target first, so that it accepts the clients that the owner then sends to it.
func (c *classic) open(slots slot.Set, owner *topology.Node) error {
	if gone := slots.Minus(c.source.View.SlotsOf(owner.ID)); !gone.Empty() {
		return passingf("%s no longer owns %s", owner, gone.Phrase())
	}
	c.tracker.open(slots)
	if err := c.setSlots(c.to, slots, node.Importing, owner.ID); err != nil {
		return err
	}
	return c.setSlots(owner, slots, node.Migrating, c.to.ID)
}

// requireOpen makes sure that both marks still stand. Without the source's, it takes new keys;
// without the target's, it would not raise its epoch for the handover.
func (c *classic) requireOpen(slots slot.Set) error {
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
func (c *classic) handOver(slots slot.Set) error {
	if err := c.setSlots(c.to, slots, node.OwnedBy, c.to.ID); err != nil {
		return err
	}
	if err := c.confirmOwnership(slots); err != nil {
		return err
	}
	if err := c.setSlots(c.from, slots, node.OwnedBy, c.to.ID); err != nil {
		// A source that has lost its last slot turns into a replica, and has nothing left to hear.
		if status, readErr := c.status(c.steady, c.from); readErr != nil || status.View.Me().Primary != c.to.ID {
			return err
		}
	}
	c.tracker.finish(slots)
	return nil
}

func (c *classic) setSlots(n *topology.Node, slots slot.Set, state node.SlotState, peer topology.NodeID) error {
	return c.run.setSlots(c.steady, &c.marks, n, slots, state, peer)
}

// setSlots returns once the node has acknowledged the step for every slot.
func (r *run) setSlots(ctx context.Context, pacer *pace.Pacer, n *topology.Node, slots slot.Set, state node.SlotState, peer topology.NodeID) error {
	conn := r.Cluster.To(n)
	send := func(slots []slot.Slot) error { return conn.SetSlots(ctx, slots, state, peer) }
	var err error
	if n.Server.Flavor == topology.Valkey && n.Replication.Online > 0 && !slots.Empty() {
		// Here each SETSLOT waits for the replicas, which blocks its connection but not the server.
		const connections, slotsPerTrip = 16, 8
		for part := range slices.Chunk(slots.List(), connections*slotsPerTrip) {
			each := slices.Collect(slices.Chunk(part, (len(part)+connections-1)/connections))
			if errs := slices.DeleteFunc(wait.All(each, send), func(err error) bool { return err == nil }); len(errs) > 0 {
				err = errs[0]
				break
			}
		}
	} else {
		err = pace.Each(pacer, slots.List(), pace.One, send)
	}
	if err != nil {
		return fmt.Errorf("SETSLOT %s: %w", state, err)
	}
	return nil
}

// drain sends keys until the source has none in the window, in any database. The look that finds
// none is the last thing before it returns, and is made of a node that still takes writes.
func (c *classic) drain(ctx context.Context, w *window, requireMarks func(slot.Set) error) error {
	const mostIdlePasses = 100
	for parcels, idle := w.parcels, 0; idle < mostIdlePasses; idle++ {
		if err := c.send(ctx, parcels); err != nil {
			return err
		}
		if err := c.readEnds(c.steady); err != nil {
			return err
		}
		if err := cmp.Or(requireMarks(w.slots), c.awaitWrites(w.slots)); err != nil {
			return err
		}
		next, err := c.read(w.slots, func(s slot.Slot) int64 { return w.unlisted[s] })
		if err != nil || len(next) == 0 {
			return err
		}
		if blocked := c.oversizedIn(next); len(blocked) > 0 {
			return guard.OversizedError(failure.Incomplete, blocked)
		}
		if len(parcels) == 0 || next[0].keys[0].Name != parcels[0].keys[0].Name {
			idle = 0
		}
		parcels = next
	}
	return fmt.Errorf("%s keeps listing keys in %s that MIGRATE does not move", c.from, w.slots.Phrase())
}

// awaitWrites returns once the source accepts a write, for which a MIGRATE of a missing key will do.
// A primary that is handing over to its replica holds writes but answers reads, and what it says
// then is about to stop being true.
func (c *classic) awaitWrites(open slot.Set) error {
	_, err := c.src.MigrateOne(c.steady, c.transfer, node.Key{Name: open.KeyStarting("ctl-no-such-key-")})
	return err
}

// migrateAddr is the target as the source knows it. Listings give the port that matches ctl's own
// connection, while MIGRATE uses TLS exactly if the cluster bus does.
func migrateAddr(from, to *topology.Node, ctlUsesTLS bool) topology.Addr {
	addr := to.Addr
	if from.View.Sees(to) {
		addr = from.View.Member(to.ID).Addr
	}
	switch bus := from.Settings[topology.TLSCluster]; {
	case bus == "yes" && !ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.TLSPort, int64(addr.Port)))
	case bus == "no" && ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.PlainPort, int64(addr.Port)))
	}
	return addr
}
