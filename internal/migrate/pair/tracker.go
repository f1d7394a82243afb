package pair

import (
	"sync"
	"sync/atomic"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/slot"
)

// Tracker adds up the pairs' progress and passes it on.
type Tracker struct {
	events event.Observer
	mu     sync.Mutex
	now    event.Progress
	done   slot.Set
	sent   [slot.Count]int64
	merged atomic.Int64
}

// NewTracker starts from the totals in expected.
func NewTracker(events event.Observer, expected event.Progress) *Tracker {
	return &Tracker{events: events, now: expected}
}

func (t *Tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.events.Progress(t.now)
}

// Open notes slots that have started to move.
func (t *Tracker) Open(slots slot.Set) { t.update(func() { t.now.Open = t.now.Open.Union(slots) }) }

// CloseAll notes that no slot is open.
func (t *Tracker) CloseAll() { t.update(func() { t.now.Open = slot.Set{} }) }

// Moved notes keys that were sent.
func (t *Tracker) Moved(s slot.Slot, keys, bytes int64) {
	t.update(func() { t.now.Keys, t.now.Bytes, t.sent[s] = t.now.Keys+keys, t.now.Bytes+bytes, t.sent[s]+keys })
}

// Merged notes keys of which one copy was dropped, which is progress too.
func (t *Tracker) Merged(keys int) { t.merged.Add(int64(keys)) }

// Work changes whenever keys move or merge.
func (t *Tracker) Work() int64 { return t.KeysSent() + t.merged.Load() }

// SentOf counts the keys that were sent in the slots.
func (t *Tracker) SentOf(slots slot.Set) (keys int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range slots.Each() {
		keys += t.sent[s]
	}
	return keys
}

// Finish notes slots that have arrived.
func (t *Tracker) Finish(slots slot.Set) {
	t.update(func() {
		t.done, t.now.Open = t.done.Union(slots), t.now.Open.Minus(slots)
		t.now.Slots = min(t.done.Len(), t.now.TotalSlots)
	})
}

// SetDone replaces the finished slots with what a snapshot shows.
func (t *Tracker) SetDone(slots slot.Set) {
	t.update(func() { t.done, t.now.Slots = slots, slots.Len() })
}

// OpenSlots is the slots that are moving now.
func (t *Tracker) OpenSlots() slot.Set {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.now.Open
}

// DoneSlots is the slots that have arrived.
func (t *Tracker) DoneSlots() slot.Set {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.done
}

// KeysSent counts the keys of all slots.
func (t *Tracker) KeysSent() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.now.Keys
}
