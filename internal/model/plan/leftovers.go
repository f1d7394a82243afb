package plan

import (
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Leftovers is the slots in which each primary's keys are stale copies: a replica took over from
// the source of an atomic migration before it had heard that those keys were deleted.
//
// Stranded keys look the same and may be the only copies, so it takes all of this: the owner
// remembers the migration as the slots' last, the node that has the keys has replaced its source, the
// slots are not open, and nothing could have put a key there since.
func Leftovers(snap *topology.Snapshot) Layout {
	leftovers, open := Layout{}, snap.Open()
	for _, n := range snap.LivePrimaries() {
		if held := n.Foreign().Minus(open); n.Calls.NeverAsked() && !held.Empty() {
			for _, owner := range snap.LivePrimaries() {
				leftovers[n.ID] = leftovers[n.ID].Union(held.Intersect(takenFromPredecessor(snap, owner, n)))
			}
		}
	}
	return leftovers
}

func takenFromPredecessor(snap *topology.Snapshot, owner, n *topology.Node) (taken slot.Set) {
	unexplained := owner.Slots
	for _, job := range owner.PastJobs {
		if job.State != topology.JobDone {
			continue
		}
		source := snap.Node(job.From)
		replaced := source != nil && (source.Primary == n.ID || (!source.Live() && source.Slots.Empty()))
		if job.To == owner.ID && replaced {
			taken = taken.Union(job.Slots.Intersect(unexplained))
		}
		unexplained = unexplained.Minus(job.Slots)
	}
	return taken
}
