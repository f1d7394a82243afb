// Package addnode joins a node to a cluster.
package addnode

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is the role that the node gets.
type Options struct {
	Replica   bool
	ReplicaOf string // empty to choose
	// OnlyNew refuses a member, and a primary that has any function library, as redis-cli does.
	OnlyNew bool
}

// Plan lists what is left to do for the node to be a member in that role.
func Plan(snap *topology.Snapshot, n *topology.Node, o Options) ([]plan.Step, error) {
	isMember := snap.Node(n.ID) != nil
	if len(snap.Owners()) == 0 {
		return nil, failure.Refused.Errorf("%s is not in a cluster that has slots", snap.Nodes[0]).Next("give the new node first, then a node of the cluster; to form a new cluster, use ctl create")
	}
	if !isMember && !holdsLostSlots(snap, n) {
		if err := RequireEmpty(snap, n); err != nil {
			return nil, guard.NotEmpty(n, guard.KeysOrPeers, err)
		}
	}
	switch {
	case o.OnlyNew && isMember:
		return nil, guard.NotEmpty(n, guard.KeysOrPeers, failure.Refused.Errorf("%s is already a member", n).Next("to finish adding it, use ctl add-node without --cluster"))
	case o.OnlyNew && !o.Replica && len(n.Libraries) > 0:
		return nil, guard.NotEmpty(n, guard.Functions, failure.Refused.Errorf("%s has function libraries", n).Next("run FUNCTION FLUSH on it"))
	}
	var steps []plan.Step
	if !o.Replica {
		if n.IsReplica() {
			return nil, failure.Refused.Errorf("%s is already a member, as a replica of %s", n, snap.Name(n.Primary)).
				Next("to make it an empty primary, remove it with ctl del-node and add it again")
		}
		copying, err := LibraryStep(snap, n)
		if err != nil {
			return nil, err
		}
		steps = copying
	}
	if !isMember || len(topology.Among(n.ID).Gaps(snap)) > 0 {
		steps = append(steps, plan.Step{Action: plan.Join, Node: n.ID})
	}
	if !o.Replica || (n.IsReplica() && o.ReplicaOf == "") || (isMember && hasFailedOver(snap, n, o.ReplicaOf)) {
		return steps, nil
	}
	primary, err := choosePrimary(snap, n, o)
	if err != nil {
		return nil, err
	}
	for _, r := range snap.LiveShardOf(n) { // its own replicas would otherwise follow a replica
		if err := guard.RequireFollower(primary, r); err != nil {
			return nil, err
		}
		if r.Primary != primary.ID {
			steps = append(steps, plan.Step{Action: plan.Replicate, Node: r.ID, Peer: primary.ID})
		}
	}
	return steps, nil
}

// hasFailedOver reports whether the member is where an earlier run put it, but for a failover since.
func hasFailedOver(snap *topology.Snapshot, n *topology.Node, replicaOf string) bool {
	// A former replica continues another's stream of writes or, if it has restarted, loaded its keys.
	promoted := n.IsPrimary() && !n.Slots.Empty() && (n.Replication.PreviousEnd > 0 || n.Disk.LoadedKeys > 0)
	if replicaOf == "" {
		return promoted
	}
	old, err := snap.Resolve(replicaOf)
	if err != nil || old.ID == n.ID {
		return false
	}
	if old.IsReplica() {
		return old.Primary == n.ID || old.Primary == n.Primary
	}
	return promoted && !old.Live() && old.Slots.Empty()
}

// RequireEmpty lets a node know members of this cluster, as it does after a half-finished join.
func RequireEmpty(snap *topology.Snapshot, n *topology.Node) error {
	const reset = "use a fresh node, or empty this one and run CLUSTER RESET HARD on it"
	for _, m := range n.View.Members {
		if m.ID != n.ID && !m.Has(topology.FlagHandshake) && snap.Node(m.ID) == nil {
			return failure.Refused.Errorf("%s is in another cluster, with %s", n, m.Addr).Next(reset)
		}
	}
	if keys := n.Keys.Total(); keys > 0 {
		return failure.Refused.Errorf("%s already holds %s", n, text.Count(keys, "key")).Next(reset)
	}
	if !n.Slots.Empty() {
		return failure.Refused.Errorf("%s already claims %s", n, n.Slots.Phrase()).Next(reset)
	}
	return nil
}

// LibraryStep gives a new primary the function libraries of the others, if it lacks any.
func LibraryStep(snap *topology.Snapshot, n *topology.Node) ([]plan.Step, error) {
	owners := slices.DeleteFunc(snap.Owners(), func(o *topology.Node) bool { return !o.Live() || o.ID == n.ID })
	if len(owners) == 0 {
		return nil, nil
	}
	model := slices.MaxFunc(owners, func(a, b *topology.Node) int { return len(a.Libraries) - len(b.Libraries) })
	if maps.Equal(model.Libraries, n.Libraries) {
		return nil, nil
	}
	for name, digest := range n.Libraries {
		if model.Libraries[name] != digest {
			return nil, failure.Refused.Errorf("%s has function libraries (%s) that differ from the cluster's (%s)",
				n, health.DescribeLibraries(n.Libraries), health.DescribeLibraries(model.Libraries)).Next("run FUNCTION FLUSH on it")
		}
	}
	return []plan.Step{{Action: plan.CopyLibraries, Node: n.ID, Peer: model.ID}}, nil
}

func choosePrimary(snap *topology.Snapshot, n *topology.Node, o Options) (*topology.Node, error) {
	if n.IsPrimary() && (!n.Slots.Empty() || n.Keys.Total() > 0) {
		return nil, failure.Refused.Errorf("%s is already a primary with data, which a replica would discard", n).
			Next("empty it first").Run("rebalance", "--weight", n.ID.Short()+"=0")
	}
	if o.ReplicaOf == "" {
		return bestPrimary(snap, n)
	}
	primary, err := snap.ResolvePrimary(o.ReplicaOf)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--replica-of: %w", err)
	case primary.ID == n.ID:
		return nil, failure.Usage.Errorf("%s cannot be its own replica", n).Next("name another primary")
	case !primary.Live():
		return nil, failure.Refused.Errorf("%s %s", primary, primary.Fault.Detail).Run("check")
	}
	return primary, nil
}

// bestPrimary chooses among the primaries whose data n can read. One with no replica comes first, even if it has no slots yet.
func bestPrimary(snap *topology.Snapshot, n *topology.Node) (*topology.Node, error) {
	owners := slices.DeleteFunc(snap.Owners(), func(p *topology.Node) bool { return !p.Live() })
	if len(owners) == 0 {
		return nil, failure.Refused.Errorf("no primary with slots answers").Run("check")
	}
	empty := slices.DeleteFunc(snap.LivePrimaries(), func(p *topology.Node) bool { return !p.Slots.Empty() || p.ID == n.ID })
	var bare, others []placement.Shard
	for _, p := range slices.Concat(owners, empty) {
		shard := placement.Shard{Primary: p, Replicas: snap.LiveReplicasOf(p.ID)} // those that are still syncing count here
		switch {
		case !guard.CanFollow(p, n):
		case len(shard.Replicas) == 0:
			bare = append(bare, shard)
		case !p.Slots.Empty():
			others = append(others, shard)
		}
	}
	switch {
	case len(bare) > 0:
		return placement.BestPrimaryFor(bare, n), nil
	case len(others) > 0:
		return placement.BestPrimaryFor(others, n), nil
	}
	return nil, guard.RequireFollower(owners[0], n)
}
