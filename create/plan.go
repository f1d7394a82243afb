// Package create forms a cluster from empty nodes.
package create

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Formation is a cluster to be, and the steps that are left to form it.
type Formation struct {
	Shards []placement.Shard
	Layout plan.Layout
	Steps  []plan.Step
}

// Options is the cluster's shape.
type Options struct {
	Replicas int  // of each primary
	KeepData bool // accept nodes that hold keys in slots of their own
}

// Plan shapes the nodes, in the order given, into shards. It keeps what an earlier run has done.
func Plan(nodes []*topology.Node, o Options) (Formation, error) {
	replicas := o.Replicas
	count := len(nodes) / (replicas + 1)
	if count < 1 || count > slot.Count {
		return Formation{}, failure.Usage.Errorf("%s cannot form a cluster with %s for each primary", text.Count(len(nodes), "node"), text.Count(replicas, "replica")).
			Next("give more addresses, or lower --replicas")
	}
	snap := topology.NewSnapshot(nodes)
	if err := requireUnused(snap, nodes, count, o); err != nil {
		return Formation{}, err
	}
	f := Formation{Shards: shape(snap, nodes, count), Layout: plan.Layout{}}
	free := snap.Uncovered()
	for i, shard := range f.Shards {
		boundary := func(i int) int { return (2*i*slot.Count + count) / (2 * count) }
		share := free.Head(boundary(i+1) - boundary(i) - shard.Primary.Slots.Len())
		if i == count-1 {
			share = free
		}
		f.Layout[shard.Primary.ID], free = shard.Primary.Slots.Union(share), free.Minus(share)
	}

	// Distinct epochs from the start spare the nodes a round of collisions.
	for i, n := range nodes {
		if slots := f.Layout[n.ID].Minus(n.Slots); !slots.Empty() || (n.Epoch == 0 && len(n.View.Members) == 1) {
			f.Steps = append(f.Steps, plan.Step{Action: plan.Claim, Node: n.ID, Slots: slots, Epoch: topology.Epoch(i + 1)})
		}
	}
	if len(f.Steps) > 0 || len(topology.Everyone.Gaps(snap)) > 0 {
		f.Steps = append(f.Steps, plan.Step{Action: plan.Join, Node: nodes[0].ID})
	}
	for _, shard := range f.Shards {
		for _, n := range shard.Replicas {
			if n.Primary != shard.Primary.ID {
				f.Steps = append(f.Steps, plan.Step{Action: plan.Replicate, Node: n.ID, Peer: shard.Primary.ID})
			}
		}
	}
	return f, nil
}

// Warnings says how the cluster will fall short of surviving failures.
func (f Formation) Warnings() (warnings []string) {
	const fewestForElections = 3
	if len(f.Shards) < fewestForElections {
		warnings = append(warnings, "with fewer than 3 primaries, the cluster cannot elect a replica when one fails")
	}
	var crowded []*topology.Node
	for _, shard := range f.Shards {
		for _, n := range shard.Replicas {
			if n.Addr.Host == shard.Primary.Addr.Host {
				crowded = append(crowded, n)
			}
		}
	}
	if len(crowded) > 0 {
		warnings = append(warnings, "there are too few hosts, so these replicas share a host with their primary: "+text.List(crowded))
	}
	return warnings
}

// shape is the best placement if the nodes' roles so far fit it, and otherwise builds on those roles.
func shape(snap *topology.Snapshot, nodes []*topology.Node, count int) []placement.Shard {
	best := placement.Spread(nodes, count)
	fits := !slices.ContainsFunc(best, func(s placement.Shard) bool {
		return s.Primary.IsReplica() || slices.ContainsFunc(s.Replicas, func(n *topology.Node) bool {
			return !n.Slots.Empty() || (n.IsReplica() && n.Primary != s.Primary.ID)
		})
	})
	if fits {
		return best
	}
	primaries := slices.DeleteFunc(slices.Clone(nodes), (*topology.Node).IsReplica)
	rank := func(n *topology.Node) int { return min(n.Slots.Len(), 1)*2 + min(len(snap.ReplicasOf(n.ID)), 1) }
	slices.SortStableFunc(primaries, func(a, b *topology.Node) int { return rank(b) - rank(a) })
	var shards []placement.Shard
	for _, n := range primaries[:count] {
		shards = append(shards, placement.Shard{Primary: n, Replicas: snap.ReplicasOf(n.ID)})
	}
	return placement.Attach(shards, primaries[count:])
}
