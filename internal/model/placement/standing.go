package placement

import (
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// StandingRisks lists the risks that would remain if every absent member came back. The others
// are effects of an outage, which no change of placement should be made for.
func StandingRisks(snap *topology.Snapshot) []Risk {
	isExpected := func(n *topology.Node) bool { return !n.Live() && !snap.LongGone(n) }
	// Nothing says which shard a replaced primary will return to.
	replaced := snap.Where(func(n *topology.Node) bool {
		return isExpected(n) && n.IsPrimary() && n.Slots.Empty() && !snap.SeenByPeers(n)
	})
	ready := map[topology.NodeID][]*topology.Node{}
	for _, s := range ShardsOf(snap) {
		ready[s.Primary.ID] = s.Replicas
	}
	var shards []Shard
	for _, p := range snap.Owners() {
		waiting := slices.DeleteFunc(snap.ReplicasOf(p.ID), func(r *topology.Node) bool { return p.Live() && !isExpected(r) })
		shards = append(shards, Shard{p, slices.Concat(ready[p.ID], waiting, replaced)})
	}
	return slices.DeleteFunc(Risks(shards), func(r Risk) bool { return len(replaced) > 0 && len(r.Shards) == 0 })
}
