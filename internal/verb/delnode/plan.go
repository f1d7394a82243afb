// Package delnode removes a node from a cluster.
package delnode

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Drain plans the move of all the node's slots to the primaries that have fewest.
func Drain(snap *topology.Snapshot, id topology.NodeID, useEmpty bool, pinned slot.Set) (plan.Plan, error) {
	n := snap.Node(id)
	if n == nil || !n.IsPrimary() {
		return plan.Plan{}, failure.Refused.Errorf("%s is no longer a primary", snap.Name(id)).Run("info")
	}
	layout, resumed, err := plan.Resume(snap, n.Slots.Union(n.Marked()))
	if err != nil {
		return plan.Plan{}, err
	}
	receivers := snap.Where(func(o *topology.Node) bool {
		return o != n && o.IsPrimary() && o.Live() && (useEmpty || !layout[o.ID].Empty())
	})
	if len(receivers) == 0 {
		return plan.Plan{}, failure.Refused.Errorf("no other primary can take the slots of %s", n).Next("add one, and pass --use-empty-primaries")
	}
	layout.Drain(n.ID, topology.IDs(receivers), pinned)
	return plan.Towards(snap, layout, resumed)
}

// requireRemovable refuses a node that data depends on, or that could not be kept out.
func requireRemovable(snap *topology.Snapshot, n *topology.Node) error {
	for _, replica := range snap.ReplicasOf(n.ID) {
		if snap.IsStandIn(replica) && n.Slots.Empty() && !snap.SeenByPeers(n) {
			return failure.Refused.Errorf("%s is down, and its replica %s holds keys that a new primary would replace", n, replica).
				Run("fix", "--force-failover")
		}
	}
	switch {
	case !n.Live() && (n.Fault.Kind == topology.LockedOut || n.Fault.Kind == topology.Loading):
		return failure.Refused.Errorf("%s %s, so it cannot be reset and would rejoin", n, n.Fault.Detail).Next("stop it, or wait until it answers")
	case snap.SeenByPeers(n):
		return failure.Refused.Errorf("ctl cannot reach %s, which the other members see as healthy: from here it %s", n, n.Fault.Detail).Advise(health.ReachAdvice)
	case snap.IsStandIn(n) && snap.Node(n.Primary) != nil && snap.SeenByPeers(snap.Node(n.Primary)):
		return failure.Refused.Errorf("ctl cannot reach the primary of %s, so it cannot tell that its keys are safe", n).Advise(health.ReachAdvice)
	case snap.IsStandIn(n):
		return failure.Refused.Errorf("the primary of %s does not answer, so this may be the only copy of its keys", n).
			Next("bring the primary back, or promote the replica").Run("fix", "--force-failover")
	case !n.IsPrimary():
		return nil
	case !n.Slots.Empty() && !n.Live():
		return failure.Refused.Errorf("%s is down and still owns %s", n, n.Slots.Phrase()).Run("fix")
	case !n.Slots.Empty():
		return failure.Refused.Errorf("%s still owns %s", n, text.Count(n.Slots.Len(), "slot")).Run("del-node", n.ID.Short(), "--drain")
	case n.Keys.Total() > 0 || snap.IsMoveTarget(n.ID) || !n.Marked().Empty():
		return failure.Refused.Errorf("%s has no slots, but holds keys or is part of an unfinished move", n).Run("fix")
	}
	return nil
}

// Plan finds new primaries for the node's replicas, which a drain may have scattered already, and removes it.
func Plan(snap *topology.Snapshot, n *topology.Node, replicas []topology.NodeID) ([]plan.Step, error) {
	if err := requireRemovable(snap, n); err != nil {
		return nil, err
	}
	return removal(snap, n, replicas)
}

func removal(snap *topology.Snapshot, n *topology.Node, replicas []topology.NodeID) ([]plan.Step, error) {
	orphans := snap.Where(func(r *topology.Node) bool {
		return r.Live() && r.IsReplica() && (r.Primary == n.ID || slices.Contains(replicas, r.ID))
	})
	shards := slices.DeleteFunc(placement.ShardsOf(snap), func(s placement.Shard) bool { return s.Primary == n })
	for i := range shards {
		shards[i].Replicas = slices.DeleteFunc(shards[i].Replicas, func(r *topology.Node) bool { return r == n || slices.Contains(orphans, r) })
	}
	if len(orphans) > 0 && len(shards) == 0 {
		return nil, failure.Refused.Errorf("no live primary can take the replicas of %s", n).Next("remove them first")
	}
	var steps []plan.Step
	for _, shard := range placement.Attach(shards, orphans) {
		for _, r := range shard.Replicas {
			if r.Primary != shard.Primary.ID {
				steps = append(steps, plan.Step{Action: plan.Replicate, Node: r.ID, Peer: shard.Primary.ID})
			}
		}
	}
	return append(steps, plan.Step{Action: plan.Remove, Node: n.ID}), nil
}
