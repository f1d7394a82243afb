package plan

import (
	"iter"

	"github.com/ctl/ctl/internal/model/slot"
)

// grouping collects slots under keys, and keeps the keys in the order they came.
type grouping[K comparable] struct {
	keys  []K
	slots map[K][]slot.Slot
}

func (g *grouping[K]) add(key K, s slot.Slot) {
	if g.slots == nil {
		g.slots = map[K][]slot.Slot{}
	}
	if g.slots[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.slots[key] = append(g.slots[key], s)
}

func (g *grouping[K]) each() iter.Seq2[K, slot.Set] {
	return func(yield func(K, slot.Set) bool) {
		for _, key := range g.keys {
			if !yield(key, slot.Of(g.slots[key]...)) {
				return
			}
		}
	}
}
