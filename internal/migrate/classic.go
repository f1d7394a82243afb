package migrate

import (
	"context"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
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
