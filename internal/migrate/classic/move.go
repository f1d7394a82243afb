// Package classic moves keys with MIGRATE, a window of slots at a time. It carries out the steps that
// package handover decides, and gathers or discards keys that lie outside their slots.
package classic

import (
	"context"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/handover"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Move takes each window of the pair's slots through the steps of the handover together.
func Move(ctx context.Context, p *pair.Pair) error {
	c, err := newCopier(p, node.AsOwner)
	if err != nil {
		return err
	}
	forgotten := c.forgottenSlots()
	if !forgotten.Empty() { // before ctl's own writes can pass for a client's
		if err := c.shared.Lookout.Glance(p.Uncancelled, p.Source); err != nil {
			return err
		}
	}
	if err := c.settler(p.Target, p.Source).settleLeftovers(p.Slots); err != nil {
		return err
	}
	if err := c.reopen(forgotten); err != nil {
		return err
	}
	if err = c.eachWindow(ctx, func(w *window) error { return c.moveWindow(ctx, w) }); err != nil {
		c.shared.Lookout.Alarm(ctx, p.Source)
	}
	return err
}

func (c *copier) moveWindow(ctx context.Context, w *window) error {
	if err := c.begin(w.slots, c.pair.Source); err != nil {
		return err
	}
	if stays, err := c.moveBigKeys(ctx, w); stays || err != nil {
		return err
	}
	in := &interpreter{copier: c, window: w, listed: w.lists, requireMarks: c.requireOpen, deliver: c.migrate}
	state, requests := handover.Start(serversOf(c.pair.Target.Server))
	if err := in.run(ctx, state, requests); err != nil {
		return err
	}
	c.shared.Tracker.Finish(w.slots)
	return nil
}

// forgottenSlots have keys on the target, and a source that has taken over from the one which opened them.
func (c *copier) forgottenSlots() slot.Set {
	p := c.pair
	unmarked := p.Begun(p.Slots).Minus(slot.KeysOf(p.Source.Migrating))
	if unmarked.Empty() || p.Source.Replication.PreviousEnd <= 0 {
		return slot.Set{}
	}
	openedByAnother := unmarked.Filter(func(s slot.Slot) bool { return p.Target.Importing[s] != p.Source.ID })
	return openedByAnother.Union(c.shared.Ledger.Forgotten(unmarked))
}

// reopen comes before all else, since each moment without the marks can cost a client's write.
func (c *copier) reopen(forgotten slot.Set) error {
	if forgotten.Empty() {
		return nil
	}
	p := c.pair
	p.Record(forgotten, p.Source.SlotKeys, pair.FromSnapshot, engine.Classic)
	c.shared.Tracker.Open(forgotten)
	if err := c.marks.Set(p.Target, forgotten.Minus(slot.KeysOf(p.Target.Importing)), node.Importing, p.Source.ID); err != nil {
		return err
	}
	return c.shared.Lookout.Reopen(p.Uncancelled, p.Source, p.Target, forgotten)
}

// cover is for slots whose clients the source is about to send to the target.
func (c *copier) cover(slots slot.Set) {
	c.shared.Lookout.Cover(c.pair.Uncancelled, c.pair.Snapshot, c.pair.Source, c.pair.Target, slots)
}

// drain delivers keys until the source has none in a window that the caller has marked.
func (c *copier) drain(ctx context.Context, w *window, requireMarks func(slot.Set) error, deliver func(trip) error) error {
	in := &interpreter{copier: c, window: w, listed: w.lists, requireMarks: requireMarks, deliver: deliver}
	state, requests := handover.StartDrain()
	return in.run(ctx, state, requests)
}

func serversOf(target topology.Server) handover.Servers {
	switch {
	case target.ReplicatesMarksAndTrims():
		return handover.ValkeyThatTrims
	case !target.HoldsMarksInFailover():
		return handover.Redis
	}
	return handover.Valkey
}

// begin counts the slots as open, unless they have left their owner.
func (c *copier) begin(slots slot.Set, owner *topology.Node) error {
	if gone := slots.Minus(c.pair.SourceStatus.View.SlotsOf(owner.ID)); !gone.Empty() {
		return schedule.Passingf("%s no longer owns %s", owner, gone.Phrase())
	}
	c.shared.Tracker.Open(slots)
	return nil
}

// requireOpen makes sure that both marks still stand. Without the source's, it takes new keys;
// without the target's, it would not raise its epoch for the handover.
func (c *copier) requireOpen(slots slot.Set) error {
	source, target := c.pair.SourceStatus.View.Me(), c.pair.TargetStatus.View.Me()
	for s := range slots.Each() {
		if source.Migrating[s] != c.pair.Target.ID || target.Importing[s] == "" || !source.Slots.Has(s) {
			return schedule.Passingf("slot %d is no longer marked as moving from %s to %s", s, c.pair.Source, c.pair.Target)
		}
	}
	return nil
}
