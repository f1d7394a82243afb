// Package fix repairs what check finds.
package fix

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is what fix may do beyond safe repairs.
type Options struct {
	AcceptDataLoss bool
	ForceFailover  bool
	RollBack       bool
	Placement      bool
	Strays         plan.StrayPolicy
	// RedisCLI leaves a move that has not started undone, covers a lone node, and only warns of the setup.
	RedisCLI bool
}

// Round is what can be done about one snapshot. Only its first part that has anything in it is
// run, as that changes what the others need; the next round plans them again.
type Round struct {
	Before  []plan.Step // make the nodes agree, and replace dead primaries
	Repair  plan.RepairOptions
	Repairs plan.Repairs
	After   []plan.Step // tidy up
	// GivenUp is the dead nodes whose data this run has given up, so that they need not be waited for.
	GivenUp []topology.NodeID
}

// Plan decides what to do about the findings. earlier is the round before, if there was one.
func Plan(snap *topology.Snapshot, findings health.Findings, o Options, earlier Round) Round {
	r := Round{Repair: plan.RepairOptions{Strays: o.Strays, Doubted: earlier.Repair.Doubted, Leftovers: plan.Leftovers(snap)}}
	r.Repair.Trusted, r.GivenUp = earlier.Repair.Trusted, slices.Clone(earlier.GivenUp)
	if o.RedisCLI {
		r.Repair.Backwards = plan.Unstarted(snap)
	}
	for _, step := range earlier.Before {
		if step.Action == plan.Release { // it was serving those keys until then
			r.Repair.Trusted = r.Repair.Trusted.Plus(plan.Layout{step.Node: step.Slots})
		}
	}
	if unseen := findings.With(health.PeerUnseen, health.EqualEpochs); len(unseen) > 0 {
		// Once they hear of each other, the loser of a doubly owned slot would delete its keys.
		for _, m := range plan.Repair(snap, slot.All(), r.Repair).Disown {
			r.Before = append(r.Before, plan.Step{Action: plan.Release, Node: m.From, Peer: m.To, Slots: m.Slots})
		}
		r.Before = append(r.Before, plan.Step{Action: plan.Join, Node: unseen[0].Nodes[0]})
	}
	for _, job := range snap.Jobs() {
		if step, ok := plan.CancelStep(snap, job); ok && health.StuckBecause(snap, job) != "" {
			r.Before = append(r.Before, step)
		}
	}
	for _, n := range snap.Where(func(n *topology.Node) bool { return isDead(snap, n) }) {
		successor := bestReplica(snap, n)
		switch {
		case (successor == nil || !successor.HasTrustedCopy()) && (slices.ContainsFunc(snap.ReplicasOf(n.ID), snap.SeenByPeers) || frozenReplica(snap, n) != nil):
			// That one may have the data.
		case successor != nil && successor.HasTrustedCopy() && o.ForceFailover, successor != nil && !successor.HasTrustedCopy() && o.AcceptDataLoss:
			r.Before = append(r.Before, plan.Step{Action: plan.Takeover, Node: successor.ID, Peer: n.ID, LosesData: !successor.HasTrustedCopy()})
			if !successor.HasTrustedCopy() {
				r.GivenUp = append(r.GivenUp, n.ID)
			}
		case successor == nil && o.AcceptDataLoss && !slices.ContainsFunc(snap.AllReplicasOf(n.ID), func(r *topology.Node) bool { return !isDead(snap, r) }):
			r.Repair.Abandoned = append(r.Repair.Abandoned, n.ID)
			if !n.Slots.Empty() || snap.IsMoveTarget(n.ID) || (n.IsReplica() && snap.Node(n.Primary) == nil) {
				r.GivenUp = append(append(r.GivenUp, n.ID), topology.IDs(snap.AllReplicasOf(n.ID))...)
			}
		}
	}
	for _, f := range findings.With(health.ViewsDisagree) {
		// A higher epoch for a node that is handing slots over could win them back.
		if owner := snap.Node(f.Nodes[0]); len(owner.Migrating) == 0 && len(findings.With(health.DoubleOwner)) == 0 {
			r.Before = append(r.Before, plan.Step{Action: plan.Assert, Node: owner.ID, Slots: f.Slots})
		}
	}
	r.Repair.Doubted = r.Repair.Doubted.Plus(plan.DoubtfulStrays(snap, r.Repair))
	r.Repairs = plan.Repair(snap, slot.All(), r.Repair)
	if len(r.Repairs.Adopt) > 0 && slices.ContainsFunc(snap.Primaries(), snap.OutOfReach) {
		r.Repairs = plan.Repairs{} // the slots' keys may be on the node that ctl cannot look into
	}
	for _, n := range snap.Nodes {
		needed := slices.ContainsFunc(r.Repairs.Blocked, func(b plan.Holding) bool { return b.Node == n.ID })
		if isDead(snap, n) && health.HoldsNothing(snap, n) && !needed && (snap.LongGone(n) || slices.Contains(r.GivenUp, n.ID)) {
			r.After = append(r.After, plan.Step{Action: plan.Remove, Node: n.ID})
		}
	}
	r.After = append(r.After, rewiringSteps(snap, findings)...)
	if o.Placement && findings.Status() != health.Error {
		r.After = append(r.After, placementSteps(snap)...)
	}
	return r
}

// isDead needs the cluster's word as well as ctl's, since ctl alone may be cut off from a node.
func isDead(snap *topology.Snapshot, n *topology.Node) bool {
	return isSilent(n) && !snap.SeenByPeers(n) && (n.Fault.Kind == topology.Replaced || snap.Suspected(n.ID))
}

func isSilent(n *topology.Node) bool {
	return !n.Live() && n.Fault.Kind != topology.Loading && n.Fault.Kind != topology.LockedOut
}

// frozenReplica is n or a replica of it, if that is a replica that may wake with its keys, or nil.
func frozenReplica(snap *topology.Snapshot, n *topology.Node) *topology.Node {
	for _, r := range append(snap.AllReplicasOf(n.ID), n) {
		if r.IsReplica() && !r.Live() && r.Fault.Kind == topology.Frozen {
			return r
		}
	}
	return nil
}

// bestReplica is the live replica that has received the most, or nil.
func bestReplica(snap *topology.Snapshot, primary *topology.Node) *topology.Node {
	live := snap.LiveCopiesOf(primary)
	if len(live) == 0 {
		return nil
	}
	if slices.ContainsFunc(live, (*topology.Node).HasTrustedCopy) {
		live = slices.DeleteFunc(live, func(n *topology.Node) bool { return !n.HasTrustedCopy() })
	}
	return slices.MaxFunc(live, func(a, b *topology.Node) int { return cmp.Compare(a.Replication.Offset, b.Replication.Offset) })
}

func placementSteps(snap *topology.Snapshot) (steps []plan.Step) {
	for _, change := range placement.Repair(placement.ShardsOf(snap)) {
		step := plan.Step{Action: plan.Replicate, Node: change.Replica.ID, Peer: change.Primary.ID}
		if change.IsFailover {
			step.Action = plan.Failover
		}
		steps = append(steps, step)
	}
	return steps
}

// canRepair is false while a lost shard keeps the cluster down, as no key moves in one that is.
func (r Round) canRepair(snap *topology.Snapshot) bool {
	down := slices.ContainsFunc(snap.LivePrimaries(), func(n *topology.Node) bool { return !n.StateOK })
	movesKeys := len(r.Repairs.Gather)+len(r.Repairs.Finish) > 0
	return !r.Repairs.Slots().Empty() && (!down || !movesKeys || len(r.Repairs.Blocked) == 0)
}
