package topology

import "time"

// RemembersElections is true of a server on which an election spoils the next ones. A replica that
// has won "wins" again with its old votes and epoch, takes writes, and is demoted. Later it lets an
// attempt time out with the shard's writes held, as do voters that have just voted in its shard.
func (s Server) RemembersElections() bool { return s.Flavor != Valkey || !s.AtLeast(9, 0) }

// StaysPausedWhenReplaced is true of a primary that may go on holding writes after a planned failover.
func (s Server) StaysPausedWhenReplaced() bool { return !s.AtLeast(7, 0) }

// ElectionMemory is for how long the node remembers an election.
func (n *Node) ElectionMemory() time.Duration {
	const shortest, rounding = 4 * time.Second, time.Second
	return max(4*n.Settings.NodeTimeout(), shortest) + rounding
}

// MayHoldOldVotes reports whether a replica that has followed its primary for that long may still
// remember an election that it won.
func (n *Node) MayHoldOldVotes(following time.Duration) bool {
	return n.HasStood && n.Server.RemembersElections() && following < n.ElectionMemory()
}

// MayMeetOldElection also counts the voters' memory. They refuse for a while to replace one primary
// a second time, which can only come up after it and another member have both stood.
func (s *Snapshot) MayMeetOldElection(replica *Node, following time.Duration) bool {
	if !replica.Server.RemembersElections() || following >= replica.ElectionMemory() {
		return false
	}
	hasStood := func(n *Node) bool { return n.HasStood && (n.ID == replica.Primary || n.Primary == replica.Primary) }
	return replica.HasStood || len(s.Where(hasStood)) > 1
}
