package migrate

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// gather takes one gathering at a time, since two nodes that send each other keys block each other.
func (r *run) gather(ctx context.Context, snap *topology.Snapshot, gatherings []plan.Gathering) error {
	for _, g := range gatherings {
		if err := r.barrier(ctx, snap, []topology.NodeID{g.From, g.To, g.Owner}); err != nil {
			return err
		}
		deal := r.sendStrays
		if g.Stale {
			deal = r.discard
		}
		if err := deal(ctx, snap, g); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) sendStrays(ctx context.Context, snap *topology.Snapshot, g plan.Gathering) error {
	c := newCourier(r.newLane(ctx, snap, g.Move, map[topology.NodeID]*reservation{g.To: {}}), node.AsImporter)
	// A node has to import a slot that it does not own before it will show the keys or send them.
	c.tracker.open(g.Slots)
	if err := c.marks.set(c.from, g.Slots, node.Importing, g.Owner); err != nil {
		return err
	}
	return c.eachWindow(ctx, func(w *window) error {
		if g.Owner == g.To {
			return c.gatherHome(ctx, w)
		}
		return c.gatherAhead(ctx, w, snap.Node(g.Owner))
	})
}

// gatherHome empties the source of a window that the target owns.
func (c *courier) gatherHome(ctx context.Context, w *window) error {
	// An owner that is marked as migrating would send its own keys away again.
	returning := w.slots.Intersect(slot.KeysOf(c.to.Migrating))
	err := c.marks.set(c.to, returning, node.Stable, "")
	if err == nil {
		err = c.drain(ctx, w, c.requireImporting, c.migrate)
	}
	if err != nil { // keep the keys that are still on the source readable
		redirected := returning.Filter(func(s slot.Slot) bool { return c.to.Migrating[s] == c.from.ID })
		return errors.Join(err, c.marks.set(c.to, redirected, node.Migrating, c.from.ID))
	}
	if err := c.marks.set(c.from, w.slots, node.Stable, ""); err != nil {
		return err
	}
	c.tracker.finish(w.slots)
	return nil
}

// gatherAhead empties the source of a window that is half-moved from owner to the target.
func (c *courier) gatherAhead(ctx context.Context, w *window, owner *topology.Node) error {
	if err := c.open(w.slots, owner); err != nil {
		return err
	}
	err := c.drain(ctx, w, c.requireImporting, func(t trip) error {
		// A stray that the owner has too would meet no objection on the target, and come to light
		// if a client deleted the owner's copy.
		for _, batch := range t.batches {
			if err := c.resolveDuplicates(t.db, batch.Keys, owner); err != nil {
				return err
			}
		}
		return c.migrate(t)
	})
	if err != nil {
		return err
	}
	return c.marks.set(c.from, w.slots, node.Stable, "")
}

func (c *courier) requireImporting(slots slot.Set) error {
	if unmarked := slots.Minus(slot.KeysOf(c.source.View.Me().Importing)); !unmarked.Empty() {
		return passingf("%s is no longer importing %s, and may be hiding keys", c.from, unmarked.Phrase())
	}
	return nil
}
