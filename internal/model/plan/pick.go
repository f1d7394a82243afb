package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Edge is a run of slots, to be taken from one of its ends.
type Edge struct {
	slot.Range
	FromTop bool
}

// At is the i-th slot from the edge's end.
func (e Edge) At(i int) slot.Slot {
	if e.FromTop {
		return e.Last - slot.Slot(i)
	}
	return e.First + slot.Slot(i)
}

// Edges orders a donor's ranges so that giving them up in turn keeps ranges few: first those
// that touch the receiver's, from the touching end, then the shortest, which go whole.
func Edges(donor, receiver slot.Set) []Edge {
	var touching, apart []Edge
	for _, r := range donor.Ranges() {
		switch {
		case receiver.Has(r.Last + 1):
			touching = append(touching, Edge{r, true})
		case r.First > 0 && receiver.Has(r.First-1):
			touching = append(touching, Edge{r, false})
		default:
			apart = append(apart, Edge{r, true})
		}
	}
	shortestFirst := func(a, b Edge) int { return cmp.Or(cmp.Compare(a.Len(), b.Len()), cmp.Compare(a.First, b.First)) }
	slices.SortFunc(touching, shortestFirst)
	slices.SortFunc(apart, shortestFirst)
	return append(touching, apart...)
}

// take picks n of the donor's slots for the receiver, cutting at most one range.
func take(donor, receiver slot.Set, n int) slot.Set {
	var taken []slot.Range
	for _, edge := range Edges(donor, receiver) {
		if n == 0 {
			break
		}
		count := min(n, edge.Len())
		a, b := edge.At(0), edge.At(count-1)
		taken = append(taken, slot.Range{First: min(a, b), Last: max(a, b)})
		n -= count
	}
	return slot.FromRanges(taken...)
}

// Resize moves slots from the nodes that have more than their count to those that have fewer,
// which is the least that can move. Pinned slots stay unless a node has no others left to give.
func (l Layout) Resize(counts map[topology.NodeID]int, pinned slot.Set) {
	surplus := map[topology.NodeID]int{}
	for id, count := range counts {
		surplus[id] = l[id].Len() - count
	}
	hand := func(from, to topology.NodeID) {
		n := min(surplus[from], -surplus[to])
		if n <= 0 {
			return
		}
		slots := take(l[from].Minus(pinned), l[to], n)
		if short := n - slots.Len(); short > 0 {
			slots = slots.Union(take(l[from].Intersect(pinned), l[to], short))
		}
		l[from], l[to] = l[from].Minus(slots), l[to].Union(slots)
		surplus[from] -= n
		surplus[to] += n
	}

	// Between neighbours a move only shifts a boundary.
	owners := l.Owners()
	for s := 1; s < slot.Count; s++ {
		if below, above := owners[s-1], owners[s]; below != above {
			hand(below, above)
			hand(above, below)
		}
	}
	// Pairing the largest amounts makes for the fewest pieces.
	ids := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(ids, func(a, b topology.NodeID) int {
		return cmp.Or(cmp.Compare(surplus[b], surplus[a]), cmp.Compare(lowest(l[a]), lowest(l[b])))
	})
	for donor, receiver := 0, len(ids)-1; donor < receiver; {
		hand(ids[donor], ids[receiver])
		if surplus[ids[donor]] <= 0 {
			donor++
		} else {
			receiver--
		}
	}
}

// Drain gives all of a node's slots to the receivers that have fewest for their weight, and moves
// no others. A weight that is left out is 1.
func (l Layout) Drain(from topology.NodeID, receivers []topology.NodeID, weights map[topology.NodeID]float64, pinned slot.Set) {
	held := make([]int, len(receivers))
	for i, id := range receivers {
		held[i] = l[id].Len()
	}
	fullness := func(i int) float64 { return float64(held[i]+1) / cmp.Or(weights[receivers[i]], 1) } // with one more slot
	next := make([]float64, len(receivers))
	for i := range next {
		next[i] = fullness(i)
	}
	for range l[from].Len() {
		i := slices.Index(next, slices.Min(next))
		held[i]++
		next[i] = fullness(i)
	}
	counts := map[topology.NodeID]int{from: 0}
	for i, id := range receivers {
		counts[id] = held[i]
	}
	l.Resize(counts, pinned)
}

func lowest(s slot.Set) slot.Slot {
	if s.Empty() {
		return slot.Count
	}
	return s.Ranges()[0].First
}
