package plan

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// RedisCLI asks a planner for the choices that redis-cli makes, which its scripts rely on.
type RedisCLI struct {
	Entry topology.Addr // the node given as ADDR
}

// Order compares nodes as redis-cli lists them: the entry, then the others as the entry lists them.
func (r RedisCLI) Order(snap *topology.Snapshot) func(a, b *topology.Node) int {
	rank := map[topology.NodeID]int{}
	for _, entry := range snap.Where(func(n *topology.Node) bool { return n.View != nil && n.IsAt(r.Entry) }) {
		for i, m := range entry.View.Members {
			rank[m.ID] = i
		}
		rank[entry.ID] = -1
	}
	return func(a, b *topology.Node) int { return cmp.Compare(rank[a.ID], rank[b.ID]) }
}

// GiveLowest moves a node's n lowest slots. Pinned slots stay unless it has no others left to give.
func (l Layout) GiveLowest(from, to topology.NodeID, n int, pinned slot.Set) {
	slots := l[from].Minus(pinned).Head(n)
	l.Give(to, slots.Union(l[from].Intersect(pinned).Head(n-slots.Len())))
}

// Unstarted is the slots that only their owner has marked, and of which no key has moved. A target
// that is not importing takes no key, so they can stay where they are.
func Unstarted(snap *topology.Snapshot) (unstarted slot.Set) {
	primaries := snap.LivePrimaries()
	for _, owner := range primaries {
		unstarted = unstarted.Union(slot.KeysOf(owner.Migrating).Intersect(owner.Slots).Filter(func(s slot.Slot) bool {
			return slices.Contains(primaries, snap.Node(owner.Migrating[s])) && !slices.ContainsFunc(primaries, func(n *topology.Node) bool {
				return n != owner && (n.Importing[s] != "" || n.SlotKeys[s] > 0 || n.Hidden > 0 || n.Slots.Has(s))
			})
		}))
	}
	return unstarted
}
