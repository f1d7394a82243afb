package plan

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// placeEmpty gives away the uncovered slots that hold no key. A short range goes whole to a
// neighbour, and long ones fill up the primaries that have least.
func (r *repairer) placeEmpty(layout Layout) []Holding {
	left := slot.Of(r.empty...)
	if left.Empty() || len(r.primaries) == 0 {
		return nil
	}
	all := left
	give := func(id topology.NodeID, slots slot.Set) {
		layout.Give(id, slots)
		left = left.Minus(slots)
	}
	for _, n := range r.primaries {
		give(n.ID, r.Goal[n.ID].Intersect(left))
	}
	short := slot.Count / len(r.primaries) / 50
	for _, run := range left.Ranges() {
		neighbours := slices.DeleteFunc(slices.Clone(r.primaries), func(n *topology.Node) bool {
			return !layout[n.ID].Has(run.First-1) && !layout[n.ID].Has(run.Last+1)
		})
		if len(neighbours) > 0 && run.Len() <= short {
			emptiest := slices.MinFunc(neighbours, func(a, b *topology.Node) int { return cmp.Compare(layout[a.ID].Len(), layout[b.ID].Len()) })
			give(emptiest.ID, slot.FromRanges(run))
		}
	}
	const nobody = topology.NodeID("uncovered")
	layout.Give(nobody, left)
	layout.Drain(nobody, topology.IDs(r.primaries), nil, slot.Set{})

	var adoptions []Holding
	for _, n := range r.primaries {
		if slots := layout[n.ID].Intersect(all); !slots.Empty() {
			adoptions = append(adoptions, Holding{n.ID, slots})
		}
	}
	return adoptions
}
