package continuity

import "github.com/ctl/ctl/internal/model/topology"

// HandedDown reports whether heir has all that a former primary ever wrote, which offsets cannot
// show if the primary was replaced before ctl could read its last one.
//
// A server lets a node follow it without a full sync only if that node has no write which it lacks.
// So it is enough that the former primary's process now follows the heir, or is the heir, and has
// not loaded its data again. start is a snapshot from before earlier.
func HandedDown(earlier Mark, heir *topology.Node, start, now *topology.Snapshot) bool {
	former := now.Node(earlier.Node)
	if former == nil || !former.Live() || former.RunID != earlier.RunID {
		return false
	}
	stream, heirs := former.Replication, heir.Replication
	if former != heir && (!former.InSync() || stream.History != heirs.History) {
		return false
	}
	// A full sync makes a node forget its previous stream.
	resyncedOnce := former != heir && stream.Previous == earlier.Replication.History && heirs.Previous == stream.Previous
	return resyncedOnce || hadNoFullSync(heir, start, now)
}

// hadNoFullSync covers any number of failovers. It takes the word of every node of the shard.
func hadNoFullSync(member *topology.Node, start, now *topology.Snapshot) bool {
	first := start.PrimaryOf(member.ID)
	if first == nil {
		return false
	}
	for _, was := range append(start.ReplicasOf(first.ID), first) {
		n := now.Node(was.ID)
		if n == nil || !n.Live() || n.RunID != was.RunID || n.Replication.FullSyncs != was.Replication.FullSyncs {
			return false
		}
	}
	return true
}
