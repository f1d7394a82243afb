package topology

import "slices"

// IsChained reports whether n is a replica of a replica. No election can promote such a node.
func (s *Snapshot) IsChained(n *Node) bool {
	above := s.byID[n.Primary]
	return n.IsReplica() && above != nil && above.IsReplica()
}

// AllReplicasOf lists a primary's replicas, then those that follow it through another. Dead ones are included.
func (s *Snapshot) AllReplicasOf(id NodeID) []*Node {
	return append(s.ReplicasOf(id), s.Where(func(n *Node) bool {
		if !s.IsChained(n) {
			return false
		}
		primary := s.PrimaryOf(n.ID)
		return primary != nil && primary.ID == id
	})...)
}

// LiveCopiesOf is those of AllReplicasOf that answered. It is empty for a node that is itself a replica.
func (s *Snapshot) LiveCopiesOf(n *Node) []*Node {
	return slices.DeleteFunc(s.AllReplicasOf(n.ID), func(r *Node) bool { return !r.Live() || n.IsReplica() })
}
