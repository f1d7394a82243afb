package ledger

import (
	"cmp"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// PrimaryOf finds the live primary that stands for one of the start's primaries, or is nil.
type PrimaryOf func(first topology.NodeID) *topology.Node

// Follow checks that each shard's primary still has all that the shard was known to have. It must
// see every snapshot that the run acts on, with hidden keys revealed.
func (l *Ledger) Follow(snap *topology.Snapshot, primaryOf PrimaryOf) {
	primaryOf = remembered(primaryOf)
	positions, exposed := map[topology.NodeID]*Position{}, map[topology.NodeID]slot.Set{}
	// A job can have run after its source went back in time. A classic move checks the source last.
	handedOver := l.where(func(e *entry) bool { return e.handedOver && !e.atomic })
	for _, sh := range l.shards {
		n := primaryOf(sh.first.ID)
		if n == nil {
			continue
		}
		now := PositionOf(n.ID, n.Vitals)
		positions[sh.first.ID], exposed[sh.first.ID] = &now, guard.Exposed(l.start, sh.first, slot.All())
		if !now.Includes(*sh.stored) {
			sh.doubt, sh.stored = sh.doubt.Union(sh.first.Slots.Minus(handedOver)), &now
		}
		sh.stored = new(sh.stored.carriedTo(now))
	}
	l.each(slot.All(), func(s slot.Slot, e *entry) {
		if now := positions[e.to]; now != nil {
			e.follow(s, now, primaryOf(e.to), primaryOf(e.from), exposed[e.to].Has(s))
			if e.replaced != nil && e.cause == Unproven && now.tookOverAllOf(*e.replaced, snap.Node(e.replaced.Node)) {
				e.cause, e.replaced, e.stored = "", nil, now
			}
		}
	})
}

func (e *entry) follow(s slot.Slot, now *Position, to, from *topology.Node, exposed bool) {
	owned := to.Slots.Has(s)
	last := cmp.Or(e.sentTo, e.stored)
	switch {
	case last == nil:
		return
	case now.Continues(*last) && !e.atomic && !e.handedOver && !owned && to.Importing[s] != "" && to.SlotKeys[s] == 0:
		e.stored, e.sentTo = nil, nil // a MIGRATE got no answer, and had sent nothing
	case now.Continues(*last):
		if owned || !e.atomic { // until then a job may still be running
			e.store(now, to.Vitals)
		}
	case e.atomic && !e.handedOver && !owned && from != nil && from.Slots.Has(s) && (from.SlotKeys[s] > 0 || e.before == 0):
		e.stored, e.sentTo = nil, nil // the job died with its destination, and the source has kept the keys
	case e.sentTo == nil && now.Includes(*e.stored) && (e.handedOver || e.atomic || !exposed):
		e.disturbed, e.stored = true, new(e.stored.carriedTo(*now))
	default:
		if e.replaced = nil; e.cause == "" && !exposed {
			e.replaced = last
		}
		e.disturbed, e.stored, e.sentTo = true, nil, nil
		e.cause = cmp.Or(e.cause, Unproven)
	}
	// A node deletes the keys of a slot that it loses.
	if e.stored != nil && e.before > 0 && !owned && to.Importing[s] == "" && to.SlotKeys[s] == 0 {
		if e.handedOver && !e.disturbed {
			e.cause = cmp.Or(e.cause, TakenBack)
		}
		e.cause, e.replaced = cmp.Or(e.cause, Unproven), nil
	}
}

func remembered(primaryOf PrimaryOf) PrimaryOf {
	known := map[topology.NodeID]*topology.Node{}
	return func(id topology.NodeID) *topology.Node {
		if _, asked := known[id]; !asked {
			known[id] = primaryOf(id)
		}
		return known[id]
	}
}
