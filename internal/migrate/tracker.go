package migrate

import (
	"sync"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/slot"
)

// tracker adds up the lanes' progress and passes it on.
type tracker struct {
	events event.Observer
	mu     sync.Mutex
	now    event.Progress
	done   slot.Set
	sent   [slot.Count]int64
}

func newTracker(events event.Observer, p *Prepared) *tracker {
	t := &tracker{events: events, now: event.Progress{TotalSlots: p.Scope().Len()}}
	for _, r := range p.Routes {
		t.now.TotalKeys, t.now.TotalBytes = t.now.TotalKeys+r.Keys, t.now.TotalBytes+r.Bytes
	}
	return t
}

func (t *tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.events.Progress(t.now)
}

func (t *tracker) open(slots slot.Set) { t.update(func() { t.now.Open = t.now.Open.Union(slots) }) }

func (t *tracker) closeAll() { t.update(func() { t.now.Open = slot.Set{} }) }

func (t *tracker) moved(s slot.Slot, keys, bytes int64) {
	t.update(func() { t.now.Keys, t.now.Bytes, t.sent[s] = t.now.Keys+keys, t.now.Bytes+bytes, t.sent[s]+keys })
}

func (t *tracker) sentOf(slots slot.Set) (keys int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range slots.Each() {
		keys += t.sent[s]
	}
	return keys
}

func (t *tracker) finish(slots slot.Set) {
	t.update(func() {
		t.done, t.now.Open = t.done.Union(slots), t.now.Open.Minus(slots)
		t.now.Slots = min(t.done.Len(), t.now.TotalSlots)
	})
}

func (t *tracker) setDone(slots slot.Set) {
	t.update(func() { t.done, t.now.Slots = slots, slots.Len() })
}

func (t *tracker) openSlots() slot.Set { return t.result().Open }

func (t *tracker) result() Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Result{Done: t.done, Open: t.now.Open, Keys: t.now.Keys}
}
