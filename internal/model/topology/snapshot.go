package topology

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
)

// Snapshot is every node's account of itself at about one moment.
type Snapshot struct {
	Nodes   []*Node // ordered by address
	Offline bool    // made from a saved listing, so without views or facts
	// Handshakes are the addresses that some member is still trying to meet.
	Handshakes []Addr
	byID       map[NodeID]*Node
}

// NewSnapshot orders and indexes the nodes.
func NewSnapshot(nodes []*Node) *Snapshot {
	s := &Snapshot{Nodes: slices.Clone(nodes), byID: make(map[NodeID]*Node, len(nodes))}
	slices.SortFunc(s.Nodes, func(a, b *Node) int { return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.ID, b.ID)) })
	for _, n := range nodes {
		s.byID[n.ID] = n
	}
	return s
}

// With is the snapshot and one more node, which replaces any of the same id.
func (s *Snapshot) With(n *Node) *Snapshot {
	return NewSnapshot(append(s.Where(func(other *Node) bool { return other.ID != n.ID }), n))
}

// Node finds a node by id, or is nil.
func (s *Snapshot) Node(id NodeID) *Node { return s.byID[id] }

// Name is how messages refer to id, which may be unknown to the snapshot.
func (s *Snapshot) Name(id NodeID) string {
	if n := s.byID[id]; n != nil {
		return n.String()
	}
	return id.Short()
}

// Where lists the nodes for which keep is true.
func (s *Snapshot) Where(keep func(*Node) bool) []*Node {
	var nodes []*Node
	for _, n := range s.Nodes {
		if keep(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Live lists the nodes that answered.
func (s *Snapshot) Live() []*Node { return s.Where((*Node).Live) }

// Primaries lists the primaries, dead ones included.
func (s *Snapshot) Primaries() []*Node { return s.Where((*Node).IsPrimary) }

// LivePrimaries lists the primaries that answered.
func (s *Snapshot) LivePrimaries() []*Node {
	return s.Where(func(n *Node) bool { return n.IsPrimary() && n.Live() })
}

// Owners lists the primaries that have slots, dead ones included.
func (s *Snapshot) Owners() []*Node {
	return s.Where(func(n *Node) bool { return n.IsPrimary() && !n.Slots.Empty() })
}

// ReplicasOf lists a primary's replicas, dead ones included.
func (s *Snapshot) ReplicasOf(id NodeID) []*Node {
	return s.Where(func(n *Node) bool { return n.IsReplica() && n.Primary == id })
}

// LiveReplicasOf lists a primary's replicas that answered.
func (s *Snapshot) LiveReplicasOf(id NodeID) []*Node {
	return s.Where(func(n *Node) bool { return n.IsReplica() && n.Primary == id && n.Live() })
}

// LiveShardOf is a primary, then its replicas that answered.
func (s *Snapshot) LiveShardOf(primary *Node) []*Node {
	return append([]*Node{primary}, s.LiveReplicasOf(primary.ID)...)
}

// PrimaryOf is the primary of id's shard, which is id itself unless it is a replica. It may be nil.
func (s *Snapshot) PrimaryOf(id NodeID) *Node {
	n := s.byID[id]
	for hops := 0; n != nil && n.IsReplica() && hops < len(s.Nodes); hops++ {
		n = s.byID[n.Primary] // for a moment after a failover, a replica can follow a replica
	}
	if n == nil || !n.IsPrimary() {
		return nil
	}
	return n
}

// OwnerOf is the primary that has the slot, or nil.
func (s *Snapshot) OwnerOf(x slot.Slot) *Node {
	for _, n := range s.Nodes {
		if n.IsPrimary() && n.Slots.Has(x) {
			return n
		}
	}
	return nil
}

// MayBeOnlyCopy reports whether n is a live replica whose primary is not, so that it may hold the only copy.
func (s *Snapshot) MayBeOnlyCopy(n *Node) bool {
	p := s.byID[n.Primary]
	return n.Live() && n.IsReplica() && (p == nil || !p.Live()) && n.Keys.Total() > 0
}

// Uncovered is the slots that no primary has.
func (s *Snapshot) Uncovered() slot.Set {
	var owned []slot.Set
	for _, n := range s.Owners() {
		owned = append(owned, n.Slots)
	}
	return slot.All().Minus(slot.Set{}.Union(owned...))
}

// Contested is the slots that more than one primary has.
func (s *Snapshot) Contested() slot.Set {
	claims := CountClaims(s.Owners())
	return slot.All().Filter(func(x slot.Slot) bool { return claims[x] > 1 })
}

// CountClaims counts, for each slot, those of the primaries that have it.
func CountClaims(primaries []*Node) *[slot.Count]int {
	var claims [slot.Count]int
	for _, n := range primaries {
		for x := range n.Slots.Each() {
			claims[x]++
		}
	}
	return &claims
}

// Open is the slots that some primary has marked as migrating or importing.
func (s *Snapshot) Open() slot.Set {
	var marked []slot.Set
	for _, n := range s.Primaries() {
		marked = append(marked, n.Marked())
	}
	return slot.Set{}.Union(marked...)
}

// IsMoveTarget reports whether some primary has marked a slot as migrating to id.
func (s *Snapshot) IsMoveTarget(id NodeID) bool {
	return slices.ContainsFunc(s.Primaries(), func(source *Node) bool {
		return slices.Contains(slices.Collect(maps.Values(source.Migrating)), id)
	})
}

// NodeTimeout is the shortest cluster-node-timeout of any live node.
func (s *Snapshot) NodeTimeout() time.Duration {
	var timeouts []time.Duration
	for _, n := range s.Live() {
		timeouts = append(timeouts, n.Settings.NodeTimeout())
	}
	if len(timeouts) == 0 {
		return Settings{}.NodeTimeout()
	}
	return slices.Min(timeouts)
}

// Suspected reports whether some live node has lost touch with id.
func (s *Snapshot) Suspected(id NodeID) bool {
	return slices.ContainsFunc(s.Nodes, func(n *Node) bool {
		return n.View != nil && n.View.Knows(id) && n.View.Member(id).Failing()
	})
}

// SafeNodeTimeout is NodeTimeout for deciding how long a node may be kept from answering. Where a
// node hides its setting, that is the shortest that people use.
func (s *Snapshot) SafeNodeTimeout() time.Duration {
	if s.HidesSettings() {
		return min(s.NodeTimeout(), time.Second)
	}
	return s.NodeTimeout()
}

// HidesSettings reports whether a live node has not let ctl read its settings.
func (s *Snapshot) HidesSettings() bool {
	return slices.ContainsFunc(s.Nodes, func(n *Node) bool { return n.Live() && !n.Allowed(CheckSettings) })
}
