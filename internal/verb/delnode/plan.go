// Package delnode removes nodes from a cluster.
package delnode

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Drain plans the move of all the sources' slots to the primaries that have fewest for their weight, and are not leaving.
func Drain(snap *topology.Snapshot, sources, leaving []topology.NodeID, weights map[topology.NodeID]float64, useEmpty bool, pinned slot.Set) (plan.Plan, error) {
	var scope slot.Set
	for _, id := range sources {
		n := snap.Node(id)
		if n == nil || !n.IsPrimary() {
			return plan.Plan{}, failure.Refused.Errorf("%s is no longer a primary", snap.Name(id)).Run("info")
		}
		scope = scope.Union(n.Slots, n.Marked())
	}
	layout, resumed, err := plan.Resume(snap, scope)
	if err != nil {
		return plan.Plan{}, err
	}
	receivers := snap.Where(func(o *topology.Node) bool {
		weight, hasWeight := weights[o.ID]
		takesPart := weight > 0 || (!hasWeight && (useEmpty || !layout[o.ID].Empty()))
		return !slices.Contains(leaving, o.ID) && o.IsPrimary() && o.Live() && takesPart
	})
	if len(receivers) == 0 {
		return plan.Plan{}, failure.Refused.Errorf("no other primary can take the slots of %s", text.List(among(snap, sources))).
			Next("add one, and pass --use-empty-primaries")
	}
	for _, id := range sources {
		layout.Drain(id, topology.IDs(receivers), weights, pinned)
	}
	return plan.Towards(snap, layout, resumed)
}

// after is the cluster as the moves will leave it.
func after(snap *topology.Snapshot, moves plan.Plan) *topology.Snapshot {
	for _, share := range moves.Nodes {
		if n := snap.Node(share.ID); n != nil {
			changed := *n
			changed.Slots = share.After
			snap = snap.With(&changed)
		}
	}
	return snap
}

func among(snap *topology.Snapshot, ids []topology.NodeID) []*topology.Node {
	return snap.Where(func(n *topology.Node) bool { return slices.Contains(ids, n.ID) })
}

// RequireRemovable refuses a node that data depends on, or that could not be kept out.
func RequireRemovable(snap *topology.Snapshot, n *topology.Node) error {
	for _, replica := range snap.ReplicasOf(n.ID) {
		if snap.MayBeOnlyCopy(replica) && n.Slots.Empty() && !snap.SeenByPeers(n) {
			return failure.Refused.Errorf("%s is down, and its replica %s holds keys that a new primary would replace", n, replica).
				Run("fix", "--force-failover")
		}
	}
	switch {
	case !n.Live() && (n.Fault.Kind == topology.LockedOut || n.Fault.Kind == topology.Loading):
		return failure.Refused.Errorf("%s %s, so it cannot be reset and would rejoin", n, n.Fault.Detail).Next("stop it, or wait until it answers")
	case snap.SeenByPeers(n):
		return guard.Refusal(health.Unreachable(n))
	case snap.MayBeOnlyCopy(n) && snap.Node(n.Primary) != nil && snap.SeenByPeers(snap.Node(n.Primary)):
		return failure.Refused.Errorf("ctl cannot reach the primary of %s, so it cannot tell that its keys are safe", n).Advise(health.ReachAdvice)
	case snap.MayBeOnlyCopy(n):
		return failure.Refused.Errorf("the primary of %s does not answer, so this may be the only copy of its keys", n).
			Next("bring the primary back, or promote the replica").Run("fix", "--force-failover")
	case n.IsReplica() && n.Live() && snap.Node(n.Primary) != nil && n.MayHoldKeysLostBy(snap.Node(n.Primary)):
		return failure.Refused.Errorf("%s has no link to its primary, and more keys than it, so this may be their only copy", n).
			Next("save its data if you need it; then stop it, and run this again")
	case !n.IsPrimary():
		return nil
	case !n.Slots.Empty() && !n.Live():
		return failure.Refused.Errorf("%s is down and still owns %s", n, n.Slots.Phrase()).Run("fix")
	case !n.Slots.Empty():
		return guard.NotEmpty(n, guard.Slots, failure.Refused.Errorf("%s still owns %s", n, text.Count(n.Slots.Len(), "slot")).Run("del-node", n.ID.Short(), "--drain"))
	case n.Keys.Total() > 0 || snap.IsMoveTarget(n.ID) || !n.Marked().Empty():
		return failure.Refused.Errorf("%s has no slots, but holds keys or is part of an unfinished move", n).Run("fix")
	}
	return nil
}

// Plan finds new primaries for the nodes' replicas, which a drain may have scattered already, and removes the nodes.
func Plan(snap *topology.Snapshot, leaving, replicas []topology.NodeID) ([]plan.Step, error) {
	for _, n := range among(snap, leaving) {
		if err := RequireRemovable(snap, n); err != nil {
			return nil, err
		}
	}
	return removal(snap, leaving, replicas)
}

func removal(snap *topology.Snapshot, leaving, replicas []topology.NodeID) ([]plan.Step, error) {
	leaves := func(n *topology.Node) bool { return slices.Contains(leaving, n.ID) }
	if len(slices.DeleteFunc(snap.Live(), leaves)) == 0 {
		return nil, failure.Refused.Errorf("no member that answers would be left").Next("leave one node out")
	}
	orphans := snap.Where(func(r *topology.Node) bool {
		return r.Live() && r.IsReplica() && !leaves(r) && (slices.Contains(leaving, r.Primary) || slices.Contains(replicas, r.ID))
	})
	shards := slices.DeleteFunc(placement.ShardsOf(snap), func(s placement.Shard) bool { return leaves(s.Primary) })
	for i := range shards {
		shards[i].Replicas = slices.DeleteFunc(shards[i].Replicas, func(r *topology.Node) bool { return leaves(r) || slices.Contains(orphans, r) })
	}
	shards, err := reattach(shards, orphans)
	if err != nil {
		return nil, err
	}
	var steps []plan.Step
	for _, shard := range shards {
		for _, r := range shard.Replicas {
			if r.Primary != shard.Primary.ID {
				steps = append(steps, plan.Step{Action: plan.Replicate, Node: r.ID, Peer: shard.Primary.ID})
			}
		}
	}
	for _, n := range among(snap, leaving) {
		steps = append(steps, plan.Step{Action: plan.Remove, Node: n.ID})
	}
	return steps, nil
}

// reattach gives each replica a primary whose data it can read. Those with less choice go first.
func reattach(shards []placement.Shard, orphans []*topology.Node) ([]placement.Shard, error) {
	var unrestricted []*topology.Node
	for _, r := range orphans {
		readable := slices.DeleteFunc(slices.Clone(shards), func(s placement.Shard) bool { return !guard.CanFollow(s.Primary, r) })
		switch {
		case len(shards) == 0:
			return nil, failure.Refused.Errorf("no live primary can take the replica %s", r).Next("remove it too")
		case len(readable) == 0:
			return nil, failure.Refused.Errorf("no primary that stays can take a replica: %v", guard.RequireFollower(shards[0].Primary, r)).
				Next("upgrade %s, or remove it too by naming both nodes, separated by a comma", r)
		case len(readable) == len(shards):
			unrestricted = append(unrestricted, r)
		default:
			primary := placement.BestPrimaryFor(readable, r)
			i := slices.IndexFunc(shards, func(s placement.Shard) bool { return s.Primary == primary })
			shards[i].Replicas = append(shards[i].Replicas, r)
		}
	}
	return placement.Attach(shards, unrestricted), nil
}
