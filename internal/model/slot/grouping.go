package slot

import "iter"

// Grouping collects slots under keys. The zero value is empty.
type Grouping[K comparable] struct {
	keys  []K
	slots map[K][]Slot
}

// Add puts a slot under the key.
func (g *Grouping[K]) Add(key K, s Slot) {
	if g.slots == nil {
		g.slots = map[K][]Slot{}
	}
	if g.slots[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.slots[key] = append(g.slots[key], s)
}

// Each yields the keys with their slots, in the order in which the keys came.
func (g *Grouping[K]) Each() iter.Seq2[K, Set] {
	return func(yield func(K, Set) bool) {
		for _, key := range g.keys {
			if !yield(key, Of(g.slots[key]...)) {
				return
			}
		}
	}
}
