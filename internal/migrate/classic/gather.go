package classic

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Gather sends keys that a node holds outside its slots to where they belong.
func Gather(ctx context.Context, shared *pair.Shared, snap *topology.Snapshot, g plan.Gathering) error {
	c, err := newCopier(pair.New(ctx, shared, snap, g.Move, &pair.Reservation{}), node.AsImporter)
	if err != nil {
		return err
	}
	inUse, err := c.hasRedirectedWriters()
	if err != nil {
		return err
	}
	// A node has to import a slot that it does not own before it will show the keys or send them.
	c.shared.Tracker.Open(g.Slots)
	if err := c.marks.Set(c.pair.Source, g.Slots, node.Importing, g.Owner); err != nil {
		return err
	}
	for _, end := range []*topology.Node{c.pair.Source, c.pair.Target} {
		if err := c.settler(end, snap.Node(g.Owner)).settleLeftovers(g.Slots); err != nil {
			return err
		}
	}
	return c.eachWindow(ctx, func(w *window) error {
		if g.Owner == g.To {
			return c.gatherToOwner(ctx, w, inUse)
		}
		return c.gatherToImporter(ctx, w, snap.Node(g.Owner))
	})
}

// hasRedirectedWriters reports whether clients are writing to the slots that the source imports.
func (c *copier) hasRedirectedWriters() (bool, error) {
	now, err := c.pair.SourceConn.Mark(c.pair.Uncancelled)
	activity := now.SinceSnapshot(c.shared.Goal.Start)
	return activity.Asked > 0 && activity.Wrote, err
}

// gatherToOwner empties the source of a window that the target owns.
func (c *copier) gatherToOwner(ctx context.Context, w *window, inUse bool) error {
	// An owner that is marked as migrating would send its own keys away again.
	returning := w.slots.Intersect(slot.KeysOf(c.pair.Target.Migrating))
	c.returning = returning
	before := c.pair.TargetStatus.Mark
	err := c.marks.Set(c.pair.Target, returning, node.Stable, "")
	if err == nil {
		err = c.drain(ctx, w, c.requireImporting, c.migrate)
	}
	if err != nil { // keep the keys that are still on the source readable
		redirected := returning.Filter(func(s slot.Slot) bool { return c.pair.Target.Migrating[s] == c.pair.Source.ID })
		return errors.Join(err, c.marks.Set(c.pair.Target, redirected, node.Migrating, c.pair.Source.ID))
	}
	// A deletion of a key that had yet to return leaves no trace, where a write leaves a duplicate.
	if inUse && c.pair.TargetStatus.Since(before).Deleted > 0 {
		c.shared.Ledger.Harm(returning, ledger.RolledBack)
	}
	if err := c.marks.Set(c.pair.Source, w.slots, node.Stable, ""); err != nil {
		return err
	}
	c.shared.Tracker.Finish(w.slots)
	return nil
}

// gatherToImporter empties the source of a window that is half-moved from owner to the target.
func (c *copier) gatherToImporter(ctx context.Context, w *window, owner *topology.Node) error {
	if err := c.begin(w.slots, owner); err != nil {
		return err
	}
	// The target is marked first, so that it accepts the clients that the owner then sends to it.
	if err := c.marks.Set(c.pair.Target, w.slots, node.Importing, owner.ID); err != nil {
		return err
	}
	if err := c.marks.Set(owner, w.slots, node.Migrating, c.pair.Target.ID); err != nil {
		return err
	}
	err := c.drain(ctx, w, c.requireImporting, func(t trip) error {
		// A stray that the owner has too would meet no objection on the target, and come to light
		// if a client deleted the owner's copy.
		for _, batch := range t.batches {
			if _, err := c.dropSourceCopies(t.db, batch.Keys, owner); err != nil {
				return err
			}
		}
		return c.migrate(t)
	})
	if err != nil {
		return err
	}
	return c.marks.Set(c.pair.Source, w.slots, node.Stable, "")
}

func (c *copier) requireImporting(slots slot.Set) error {
	if unmarked := slots.Minus(slot.KeysOf(c.pair.SourceStatus.View.Me().Importing)); !unmarked.Empty() {
		return schedule.Passingf("%s is no longer importing %s, so ctl cannot see whether it still has keys there", c.pair.Source, unmarked.Phrase())
	}
	return nil
}
