package guard

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Notes is what an operator should know about moves that the guards allow.
func Notes(snap *topology.Snapshot, moves []plan.Move) (notes []string) {
	var unlimited, unreplicated []*topology.Node
	for _, move := range moves {
		to := snap.Node(move.To)
		if to.Memory.Max == 0 && !slices.Contains(unlimited, to) {
			unlimited = append(unlimited, to)
		}
		if lowersRedundancy(snap, move) && !slices.Contains(unreplicated, to) {
			unreplicated = append(unreplicated, to)
			notes = append(notes, fmt.Sprintf("%s has no replica in sync, though its source has one, so the keys that move there will have a single copy", to))
		}
	}
	if len(unlimited) > 0 && !snap.Offline {
		notes = append(notes, fmt.Sprintf("there is no maxmemory on %s, so ctl compared the data with the machine's memory; a container or a shared host may have less", text.List(unlimited)))
	}
	if len(moves) > 0 && snap.HidesSettings() {
		notes = append(notes, fmt.Sprintf("CONFIG GET is not available, so settings were not checked, and cluster-node-timeout is taken to be as short as %s", snap.SafeNodeTimeout()))
	}
	return notes
}

// lowersRedundancy reports whether the move takes keys from a shard with a replica to one without.
func lowersRedundancy(snap *topology.Snapshot, move plan.Move) bool {
	replicated := func(id topology.NodeID) bool {
		return slices.ContainsFunc(snap.LiveReplicasOf(id), func(n *topology.Node) bool { return n.InSync() || snap.Offline })
	}
	return replicated(move.From) && !replicated(move.To)
}
