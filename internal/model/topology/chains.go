package topology

import "slices"

// IsChained reports whether n is a replica of a replica. No election can promote such a node.
func (s *Snapshot) IsChained(n *Node) bool {
	above := s.byID[n.Primary]
	return n.IsReplica() && above != nil && above.IsReplica()
}

// AllReplicasOf lists a primary's replicas, then those that follow it through another. Dead ones are included.
func (s *Snapshot) AllReplicasOf(id NodeID) []*Node {
	all := s.ReplicasOf(id)
	for i := 0; i < len(all); i++ {
		if all[i].ID != id { // replicas can follow each other in a ring
			all = append(all, s.ReplicasOf(all[i].ID)...)
		}
	}
	return all
}

// LiveCopiesOf is those of AllReplicasOf that answered. It is empty for a node that is itself a replica.
func (s *Snapshot) LiveCopiesOf(n *Node) []*Node {
	return slices.DeleteFunc(s.AllReplicasOf(n.ID), func(r *Node) bool { return !r.Live() || n.IsReplica() })
}
