// Package ledger accounts for the keys of a move: what each slot held, where they were sent, and
// whether the shard still has them. It does no I/O.
package ledger

import (
	"sync"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Ledger is the record of one run. It is safe for concurrent use.
type Ledger struct {
	start *topology.Snapshot

	mu      sync.Mutex
	entries [slot.Count]*entry
	shards  []*shard
	own     map[ownCall]int64
}

// entry is one slot that the run has opened.
type entry struct {
	from, to topology.NodeID // each shard's primary at the start
	atomic   bool

	before, after int64
	counted       bool // after is known

	// stored is a point at which the destination had every key sent so far. sentTo is the process
	// that has been sent keys which no such point covers yet.
	stored, sentTo *Position
	replaced       *Position // the process whose successor is Unproven, which may yet vouch for it
	rejected       int64     // the destination's count of logged errors when its job began

	handedOver, replicated bool
	disturbed              bool // the destination has been replaced or restarted
	cause                  Cause
}

// shard is the keys that a source or a destination had at the start.
type shard struct {
	first  *topology.Node
	stored *Position
	doubt  slot.Set
}

// New starts a ledger for a run that involves the given primaries.
func New(start *topology.Snapshot, involved []*topology.Node) *Ledger {
	l := &Ledger{start: start, own: map[ownCall]int64{}}
	for _, n := range involved {
		stored := PositionOf(n.ID, n.Vitals)
		for _, replica := range start.ReplicasOf(n.ID) {
			if replica.InSync() { // any crash can lose what only the primary had, with or without a move
				stored.Offset = min(stored.Offset, replica.Replication.Offset)
			}
		}
		l.shards = append(l.shards, &shard{first: n, stored: &stored})
	}
	return l
}

// Opening is slots that are about to move.
type Opening struct {
	From, To topology.NodeID // each shard's primary at the start
	Slots    slot.Set
	Keys     map[slot.Slot]int64 // on both ends together
	Atomic   bool
}

// Open records what the slots hold before they move.
func (l *Ledger) Open(o Opening) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range o.Slots.Each() {
		e := l.entries[s]
		if e == nil {
			e = &entry{from: o.From}
			l.entries[s] = e
		}
		if e.to != o.To {
			e.to, e.stored, e.sentTo = o.To, nil, nil
		}
		e.atomic, e.before = o.Atomic, max(e.before, o.Keys[s])
		e.handedOver, e.replicated, e.counted = false, false, false
	}
}

func (l *Ledger) each(slots slot.Set, visit func(slot.Slot, *entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range slots.Each() {
		if e := l.entries[s]; e != nil {
			visit(s, e)
		}
	}
}

func (l *Ledger) where(keep func(*entry) bool) slot.Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	var slots []slot.Slot
	for s, e := range l.entries {
		if e != nil && keep(e) {
			slots = append(slots, slot.Slot(s))
		}
	}
	return slot.Of(slots...)
}

// Sending records that keys of the slots may from now on exist only on the given process.
func (l *Ledger) Sending(slots slot.Set, to topology.NodeID, v topology.Vitals) {
	at := PositionOf(to, v)
	l.each(slots, func(_ slot.Slot, e *entry) { e.sentTo, e.rejected = &at, v.Rejected })
}

// Stored records a point that was read after everything sent so far had arrived.
func (l *Ledger) Stored(slots slot.Set, to topology.NodeID, v topology.Vitals) {
	at := PositionOf(to, v)
	l.each(slots, func(_ slot.Slot, e *entry) { e.store(&at, v) })
}

func (e *entry) store(at *Position, v topology.Vitals) {
	if e.sentTo == nil || !at.Continues(*e.sentTo) {
		return
	}
	// Redis completes a job whatever becomes of the commands in it. Valkey fails it.
	if e.atomic && v.Server.Flavor == topology.Redis && v.Rejected > e.rejected {
		e.cause = Rejected
	}
	e.stored, e.sentTo = at, nil
}

// Merged records that both ends had some of a slot's keys, which were counted twice.
func (l *Ledger) Merged(s slot.Slot, keys int) {
	l.each(slot.Of(s), func(_ slot.Slot, e *entry) { e.before = max(e.before-int64(keys), 0) })
}

// HandedOver records that the destination has acknowledged the slots as its own.
func (l *Ledger) HandedOver(slots slot.Set) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.handedOver = true })
}

// Counted records what the destination holds after the move.
func (l *Ledger) Counted(slots slot.Set, keys map[slot.Slot]int64) {
	l.each(slots, func(s slot.Slot, e *entry) { e.after, e.counted = keys[s], true })
}

// Replicated records that the destination's replicas have been shown to hold the slots.
func (l *Ledger) Replicated(slots slot.Set) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.replicated = true })
}

// Shortfall compares counts with what the slots held, leaving out those that are in doubt already.
func (l *Ledger) Shortfall(slots slot.Set, keys map[slot.Slot]int64) (short slot.Set, missing int64) {
	var list []slot.Slot
	l.each(slots, func(s slot.Slot, e *entry) {
		if keys[s] < e.before && e.cause == "" {
			list, missing = append(list, s), missing+e.before-keys[s]
		}
	})
	return slot.Of(list...), missing
}

// Lose records keys as missing.
func (l *Ledger) Lose(slots slot.Set, cause Cause) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.cause = cause })
}

// With is the slots that have been given the cause.
func (l *Ledger) With(cause Cause) slot.Set {
	return l.where(func(e *entry) bool { return e.cause == cause })
}

// InDoubt is the slots whose destination may lack keys.
func (l *Ledger) InDoubt() slot.Set { return l.where(func(e *entry) bool { return e.cause != "" }) }

// OpenedTowards is the slots that the run has begun to move to a shard.
func (l *Ledger) OpenedTowards(to topology.NodeID) slot.Set {
	return l.where(func(e *entry) bool { return e.to == to })
}

// Unreplicated is the slots of a destination that its replicas have not been shown to hold.
func (l *Ledger) Unreplicated(to topology.NodeID) slot.Set {
	return l.where(func(e *entry) bool { return e.to == to && !e.replicated })
}

// Totals adds up the slots that have been counted at both ends.
func (l *Ledger) Totals() (slots slot.Set, before, after int64) {
	slots = l.where(func(e *entry) bool { return e.counted })
	l.each(slots, func(_ slot.Slot, e *entry) { before, after = before+e.before, after+e.after })
	return slots, before, after
}
