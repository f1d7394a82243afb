package health

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// elections reports the shards whose replicas would not take over by themselves.
func (e *examiner) elections() {
	abstains := func(n *topology.Node) bool { return n.Has(topology.FlagNoFailover) }
	var barred []*topology.Node
	onPurpose, replicated := false, false
	for _, n := range e.Owners() {
		replicas := e.LiveReplicasOf(n.ID)
		replicated = replicated || len(replicas) > 0
		switch some := slices.ContainsFunc(replicas, abstains); {
		case some && len(slices.DeleteFunc(replicas, abstains)) == 0:
			barred = append(barred, n)
		case some:
			onPurpose = true
		}
	}
	next := advice.Say("set cluster-replica-no-failover to no on one of them, and in its configuration file")
	if !onPurpose { // the command reaches every replica
		next = advice.Say("take cluster-replica-no-failover out of their configuration files, and turn it off").
			Run("config set", "cluster-replica-no-failover", "no")
	}
	for _, n := range barred {
		replicas := e.LiveReplicasOf(n.ID)
		e.report(NoFailover, append(one(n), replicas...), slot.Set{},
			fmt.Sprintf("no replica of %s can be elected: cluster-replica-no-failover is set on %s", n, text.List(replicas)), next)
	}
	const fewestVoters = 3
	if owners := e.Owners(); replicated && len(owners) < fewestVoters {
		e.report(NoQuorum, owners, slot.Set{},
			fmt.Sprintf("with slots on only %s, no majority is left to elect a replica when one fails", text.Count(len(owners), "primary")),
			advice.Say("spread the slots over at least three primaries"))
	}
}

func (e *examiner) chains() {
	for _, n := range e.Live() {
		if !e.IsChained(n) {
			continue
		}
		next := runFix
		if NewPrimaryFor(e.Snapshot, n) == nil {
			next = advice.Say("first get its shard a live primary that has the data and runs a compatible version; then make it a replica of that primary")
		}
		e.report(ChainedReplica, one(n), slot.Set{},
			fmt.Sprintf("replica %s follows %s, which is itself a replica, so it cannot be elected", n, e.Name(n.Primary)), next)
	}
}

// NewPrimaryFor is the primary that a chained replica can follow instead without losing data, or nil.
func NewPrimaryFor(snap *topology.Snapshot, n *topology.Node) *topology.Node {
	primary := snap.PrimaryOf(n.ID)
	if primary == nil || !primary.Live() || unreadableBecause(primary, n) != "" || n.MayHoldKeysLostBy(primary) {
		return nil
	}
	return primary
}

// unreadableData reports a replica that cannot load what its primary holds, and says whether it did.
func (e *examiner) unreadableData(n *topology.Node) bool {
	primary := e.PrimaryOf(n.ID)
	if !n.IsReplica() || primary == nil {
		return false
	}
	why := unreadableBecause(primary, n)
	if why != "" {
		e.report(ReplicaIncompatible, []*topology.Node{n, primary}, slot.Set{},
			fmt.Sprintf("replica %s cannot read the data of its primary %s: %s", n, primary, why),
			advice.Say("upgrade the replica to its primary's server version or a newer one, with the same modules"))
	}
	return why != ""
}

// unreadableBecause is "" if nothing is known against the replica. A working link is no proof, as
// only a full sync or a moved key needs the format. It does outweigh a guess from version numbers.
func unreadableBecause(primary, replica *topology.Node) string {
	if primary.Server.Version == "" || replica.Server.Version == "" {
		return ""
	}
	formatsKnown := primary.PayloadVersion != 0 && replica.PayloadVersion != 0
	if (formatsKnown || !replica.InSync()) && !topology.CanRead(primary, replica) {
		return fmt.Sprintf("it runs %s, and the primary %s", replica.Server, primary.Server)
	}
	if name := replica.MissingModuleOf(primary); name != "" {
		return fmt.Sprintf("it lacks the module %s (version %d)", name, primary.Modules[name])
	}
	return ""
}
