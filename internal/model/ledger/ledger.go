// Package ledger accounts for the keys of a move: what each slot held, where they were sent, and
// whether the shard still has them. It does no I/O.
package ledger

import (
	"cmp"
	"sync"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Ledger is the record of one run. It is safe for concurrent use.
type Ledger struct {
	start *topology.Snapshot

	mu        sync.Mutex
	entries   [slot.Count]*entry
	shards    []*shard
	processes map[string]*process // by run id
	// trails is the last keys that each target's shard was sent, by its primary at the start.
	trails map[topology.NodeID]Trail
}

// entry is one slot that the run has opened.
type entry struct {
	from, to topology.NodeID // each shard's primary at the start
	atomic   bool

	before, after int64
	counted       bool // after is known
	sent          int64
	goneSince     int64 // of the keys that were counted after, by the last snapshot

	// stored is a point at which the destination had every key sent so far. sentTo is the process
	// that has been sent keys which no such point covers yet.
	stored, sentTo *continuity.Mark
	question       *Question        // what may yet vouch for a successor that is Unproven
	unsureClaim    *continuity.Mark // a target whose replica may have run a claim that it has not
	rejected       int64            // the destination's count of logged errors when its job began

	source sourceSide

	handedOver, replicated bool
	disturbed              bool     // the destination has been replaced or restarted
	cause                  Cause    // why keys may be missing
	harm                   Cause    // why keys may not be as clients left them
	dropped, harmed        []string // the keys that are known to be so
}

// shard is the keys that a source or a destination had at the start.
type shard struct {
	first  *topology.Node
	stored *continuity.Mark
	// doubt is the slots that it had when it could not be shown to have kept its writes. If it was not
	// shown to have dropped them either, unproven is the mark that may yet be vouched for.
	doubt    slot.Set
	unproven *continuity.Mark
	wentBack bool
}

// New starts a ledger for a run that involves the given primaries.
func New(start *topology.Snapshot, involved []*topology.Node) *Ledger {
	l := &Ledger{start: start, processes: map[string]*process{}, trails: map[topology.NodeID]Trail{}}
	for _, n := range involved {
		stored := continuity.Of(n)
		for _, replica := range start.ReplicasOf(n.ID) {
			if replica.InSync() { // any crash can lose what only the primary had, with or without a move
				stored.Replication.Offset = min(stored.Replication.Offset, replica.Replication.Offset)
			}
		}
		l.shards = append(l.shards, &shard{first: n, stored: &stored})
	}
	l.seeAll(start)
	return l
}

// Opening is slots that are about to move.
type Opening struct {
	From, To topology.NodeID // each shard's primary at the start
	Source   continuity.Mark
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
		e.source.open(&o.Source)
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
func (l *Ledger) Sending(slots slot.Set, to continuity.Mark) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.sentTo, e.rejected = &to, to.Rejected })
}

// Batch is what one MIGRATE may have moved.
type Batch struct {
	Slot slot.Slot
	DB   topology.DB
	// Moved is the most keys that have left the source, and Left those that it still had in the
	// slot, or Uncounted.
	Moved, Left int64
	Witnesses   []Witness
}

// Uncounted stands for a number of keys that is not known.
const Uncounted = -1

// Sent is Sending for one batch.
func (l *Ledger) Sent(b Batch, from, to *continuity.Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[b.Slot]
	if e == nil {
		return
	}
	e.sentTo, e.rejected = to, to.Rejected
	e.sent += b.Moved
	e.source.left = b.Left
	l.processOf(*from).own.Changes += b.Moved
	l.trails[e.to] = l.trails[e.to].With(Place{e.from, b.DB}, b.Witnesses)
}

// Stored records a point that was read after everything sent so far had arrived.
func (l *Ledger) Stored(slots slot.Set, at continuity.Mark) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.store(&at) })
}

func (e *entry) store(at *continuity.Mark) {
	if e.sentTo == nil || !at.Continues(*e.sentTo) {
		return
	}
	// Redis completes a job whatever becomes of the commands in it. Valkey fails it.
	if e.atomic && at.Server.Flavor == topology.Redis && at.Rejected > e.rejected {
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
	l.each(slots, func(_ slot.Slot, e *entry) { e.handedOver, e.unsureClaim = true, nil })
}

// ClaimFailed records a claim that may have run only on the target's replicas, as on Valkey 8.
func (l *Ledger) ClaimFailed(slots slot.Set, to continuity.Mark) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.unsureClaim = &to })
}

// Counted records what the destination holds after the move.
func (l *Ledger) Counted(slots slot.Set, keys map[slot.Slot]int64) {
	l.each(slots, func(s slot.Slot, e *entry) { e.after, e.counted, e.goneSince = keys[s], true, 0 })
}

// Replicated records that the destination's replicas have been shown to hold the slots.
func (l *Ledger) Replicated(slots slot.Set) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.replicated = true })
}

// Shortfall compares counts with what the slots held, leaving out those that are in doubt already.
// Each slot stands by itself, so that new keys in one hide no loss in another.
func (l *Ledger) Shortfall(slots slot.Set, keys map[slot.Slot]int64) (short slot.Set, missing int64) {
	var list []slot.Slot
	l.each(slots, func(s slot.Slot, e *entry) {
		if keys[s] < e.before && e.cause == "" && !e.source.cameBack {
			list, missing = append(list, s), missing+e.before-keys[s]
		}
	})
	return slot.Of(list...), missing
}

// HeldBefore counts the keys that the slots had when they opened.
func (l *Ledger) HeldBefore(slots slot.Set) (keys int64) {
	l.each(slots, func(_ slot.Slot, e *entry) { keys += e.before })
	return keys
}

// Lose records keys as missing.
func (l *Ledger) Lose(slots slot.Set, cause Cause) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.cause, e.question = cause, nil })
}

// Drop records that the target lacked these keys of a slot just after it had acknowledged them.
func (l *Ledger) Drop(s slot.Slot, keys []string) {
	l.each(slot.Of(s), func(_ slot.Slot, e *entry) { e.cause, e.question, e.dropped = Dropped, nil, keys })
}

// Harm records that keys of the slots may not be as clients left them, and names any that are known.
func (l *Ledger) Harm(slots slot.Set, cause Cause, keys ...string) {
	l.each(slots, func(_ slot.Slot, e *entry) {
		e.harm, e.harmed = cmp.Or(e.harm, cause), append(e.harmed, keys...)
	})
}

// With is the slots that have been given the cause.
func (l *Ledger) With(cause Cause) slot.Set {
	return l.where(func(e *entry) bool { return e.cause == cause })
}

// InDoubt is the slots whose destination may lack keys.
func (l *Ledger) InDoubt() slot.Set { return l.where(func(e *entry) bool { return e.cause != "" }) }

// Opened is those of the slots that the run has begun to move.
func (l *Ledger) Opened(slots slot.Set) slot.Set {
	var opened []slot.Slot
	l.each(slots, func(s slot.Slot, _ *entry) { opened = append(opened, s) })
	return slot.Of(opened...)
}

// OpenedTowards is the slots that the run has begun to move to a shard.
func (l *Ledger) OpenedTowards(to topology.NodeID) slot.Set {
	return l.where(func(e *entry) bool { return e.to == to })
}

// Unreplicated is the slots of a destination that its replicas have not been shown to hold.
func (l *Ledger) Unreplicated(to topology.NodeID) slot.Set {
	return l.where(func(e *entry) bool { return e.to == to && !e.replicated })
}

// Totals is the slots that have been counted at both ends.
type Totals struct {
	Slots         slot.Set
	Before, After int64
	// Fewer adds up the slots that had fewer keys afterwards, or have now.
	Fewer int64
}

// Totals adds them up.
func (l *Ledger) Totals() Totals {
	t := Totals{Slots: l.where(func(e *entry) bool { return e.counted })}
	l.each(t.Slots, func(_ slot.Slot, e *entry) {
		t.Before += e.before
		t.After += e.after
		t.Fewer += max(e.before-e.after, 0) + e.goneSince
	})
	return t
}
