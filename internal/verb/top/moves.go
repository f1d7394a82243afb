package top

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Move is slots on their way from one primary to another. Scripts depend on the JSON names.
type Move struct {
	From   topology.NodeID `json:"from"`
	To     topology.NodeID `json:"to"`
	Moving slot.Set        `json:"moving"` // open, or in an atomic migration
	Moved  slot.Set        `json:"moved"`  // since the sample before
}

// movesIn also compares owners with an earlier snapshot, which may be nil, because a quick move
// has no slot open at most moments.
func movesIn(snap, earlier *topology.Snapshot) []Move {
	type ends struct{ from, to topology.NodeID }
	found := map[ends]Move{}
	add := func(from, to topology.NodeID, moving, moved slot.Set) {
		m := found[ends{from, to}]
		found[ends{from, to}] = Move{from, to, m.Moving.Union(moving), m.Moved.Union(moved)}
	}
	open := map[ends][]slot.Slot{}
	for _, n := range snap.LivePrimaries() {
		for s, to := range n.Migrating {
			open[ends{n.ID, to}] = append(open[ends{n.ID, to}], s)
		}
		for s, from := range n.Importing {
			open[ends{from, n.ID}] = append(open[ends{from, n.ID}], s)
		}
	}
	for e, slots := range open {
		add(e.from, e.to, slot.Of(slots...), slot.Set{})
	}
	for _, job := range snap.Jobs() {
		add(job.From, job.To, job.Slots, slot.Set{})
	}
	for _, to := range snap.Owners() {
		if earlier == nil || earlier.Node(to.ID) == nil || !earlier.Node(to.ID).IsPrimary() {
			continue // a replica that has gained slots was promoted
		}
		gained := to.Slots.Minus(earlier.Node(to.ID).Slots)
		for _, from := range earlier.Owners() {
			if moved := gained.Intersect(from.Slots); !moved.Empty() {
				add(from.ID, to.ID, slot.Set{}, moved)
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Move) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
}
