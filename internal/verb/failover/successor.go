package failover

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// drawbacks is what promoting the replica would cost. ctl chooses no replica that has any.
func drawbacks(snap *topology.Snapshot, primary, successor *topology.Node) (costs []string) {
	if err := guard.RequireFollower(primary, successor); err != nil {
		costs = append(costs, fmt.Sprintf("%s, so it may be missing keys", err))
	}
	for _, n := range snap.LiveShardOf(primary) {
		if err := guard.RequireFollower(successor, n); n != successor && err != nil {
			costs = append(costs, fmt.Sprintf("%s, so as its replica it could miss writes, and never sync again", err))
		}
	}
	if err := guard.RequireWholeCopy(primary, successor); err != nil {
		costs = append(costs, err.Error())
	}
	if refusal := successor.RefusesWrites(); refusal != nil {
		costs = append(costs, fmt.Sprintf("%s %s, so it would refuse writes", successor, refusal.Why))
	}
	return costs
}

// Risks is the drawbacks of the failovers, which only a replica that was named can have.
func Risks(snap *topology.Snapshot, steps []plan.Step) (risks []advice.Risk) {
	for _, step := range steps {
		for _, cost := range drawbacks(snap, snap.Node(step.Peer), snap.Node(step.Node)) {
			risks = append(risks, advice.Risk(cost))
		}
	}
	return risks
}

// harmless keeps the replicas that have no drawbacks, and refuses if that leaves none.
func harmless(snap *topology.Snapshot, primary *topology.Node, replicas []*topology.Node) ([]*topology.Node, error) {
	candidates := slices.DeleteFunc(slices.Clone(replicas), func(n *topology.Node) bool { return len(drawbacks(snap, primary, n)) > 0 })
	if len(candidates) == 0 {
		return nil, failure.Refused.Errorf("no replica can safely replace %s: %s", primary, drawbacks(snap, primary, replicas[0])[0]).
			Next("if you accept that, as during an upgrade, name the replica").Run("failover", replicas[0].ID.Short())
	}
	return candidates, nil
}

// unelectable is true of a replica that is set never to take over, or that its voters have lost touch with.
func unelectable(snap *topology.Snapshot, n *topology.Node) bool {
	return n.Has(topology.FlagNoFailover) || snap.Suspected(n.ID)
}

// bestSuccessor chooses a primary's successor. Offsets move all the time, so the one that a plan has
// shown stays chosen for as long as it is fit.
func bestSuccessor(snap *topology.Snapshot, primary *topology.Node, shown topology.NodeID) (*topology.Node, error) {
	inSync := slices.DeleteFunc(snap.ReplicasOf(primary.ID), func(n *topology.Node) bool { return !n.InSync() })
	if len(inSync) == 0 {
		return nil, failure.Refused.Errorf("%s has no replica in sync to replace it", primary).
			Next("wait for one, or add one with ctl add-node --replica-of %s", primary.ID.Short())
	}
	electable := slices.DeleteFunc(slices.Clone(inSync), func(n *topology.Node) bool { return unelectable(snap, n) })
	if len(electable) == 0 {
		return nil, failure.Refused.Errorf("each replica of %s that is in sync has cluster-replica-no-failover, or is suspected of failing", primary).
			Next("to promote one anyway, name it").Run("failover", inSync[0].ID.Short())
	}
	candidates, err := harmless(snap, primary, electable)
	if err != nil {
		return nil, err
	}
	// The failover waits for the last writes, so a small lag matters less than where the replica is.
	const smallLag = 1 << 20
	byOffset := func(a, b *topology.Node) int { return cmp.Compare(a.Replication.Offset, b.Replication.Offset) }
	furthest := slices.MaxFunc(candidates, byOffset).Replication.Offset
	return slices.MinFunc(candidates, func(a, b *topology.Node) int {
		return cmp.Or(
			avoiding(a, b, func(n *topology.Node) bool { return n.ID != shown }),
			avoiding(a, b, func(n *topology.Node) bool { return furthest-n.Replication.Offset > smallLag }),
			avoiding(a, b, func(n *topology.Node) bool { return n.Addr.Host == primary.Addr.Host }),
			byOffset(b, a))
	}), nil
}

// avoiding orders a node with the flaw after one without.
func avoiding(a, b *topology.Node, flaw func(*topology.Node) bool) int {
	switch {
	case flaw(a) == flaw(b):
		return 0
	case flaw(a):
		return 1
	}
	return -1
}
