// Package ensure makes a list of nodes the cluster.
package ensure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/rebalance" //nolint:depguard // only for its pure planner
)

// Options is the cluster that is wanted.
type Options struct {
	Nodes    []topology.NodeID // in the operator's order
	Replicas int               // of each primary
	Prune    bool
	Weights  []rebalance.Weight
	Stored   placement.Weights
	// Emptied is the nodes of the shards that this run has just emptied. Servers attach those to
	// another shard by themselves, with no regard for zones and hosts.
	Emptied []topology.NodeID
}

// Plan is all that is left to do, in the order of its fields.
type Plan struct {
	// Detach resets replicas that are to be primaries. They then join again, with new ids.
	Detach []plan.Step
	// Before joins nodes, gives shards their replicas, and forgets dead members.
	Before []plan.Step
	Moves  plan.Plan
	// After finds shards for the nodes that the moves have emptied, and removes live members.
	After []plan.Step

	// Balance makes Moves from Moving, which is the cluster after Before.
	Balance rebalance.Options
	Moving  *topology.Snapshot
	// End is the cluster's roles at the end, and Others its members that are not listed.
	End    *topology.Snapshot
	Others []*topology.Node
}

// Empty reports whether the cluster is as it should be.
func (p Plan) Empty() bool { return len(p.Detach)+len(p.Before)+len(p.After) == 0 && p.Moves.Empty() }

// Plan takes the members together with the listed nodes, of which the unjoined are not yet known to all.
func (o Options) Plan(snap *topology.Snapshot, unjoined []topology.NodeID) (p Plan, err error) {
	r := &roles{Options: o, snap: snap, weighted: o.named(snap)}
	for _, id := range o.Nodes {
		r.listed = append(r.listed, snap.Node(id))
	}
	if err := r.check(); err != nil {
		return p, err
	}
	r.findLoose()
	r.assign()
	if p.Detach, p.Before, err = r.joins(unjoined); err != nil {
		return p, err
	}
	early, late := r.attachments()
	dead, live := r.removals()
	promotions, err := r.promotions(len(dead)+len(live) > 0)
	if err != nil {
		return p, err
	}
	// Removals come last, so that a repeated run still sees the reason for the promotions.
	if len(live)+len(late) == 0 {
		p.Before = slices.Concat(p.Before, early, promotions, dead)
	} else {
		p.Before, p.After = slices.Concat(p.Before, early, dead), slices.Concat(late, promotions, live)
	}
	p.Moving = after(snap, p.Detach, p.Before)
	p.End = after(p.Moving, nil, p.After)
	p.Others = p.End.Where(func(n *topology.Node) bool { return !r.isListed(n) })
	if p.Balance, err = r.balance(p.Moving, p.End); err != nil {
		return p, err
	}
	outcome, err := p.Balance.Plan(p.Moving, slot.Set{})
	p.Moves = outcome.Plan
	return p, cmp.Or(err, requireCompatible(snap, p))
}

// after is the roles that the steps leave. Slots change hands only in a failover.
func after(snap *topology.Snapshot, detached, steps []plan.Step) *topology.Snapshot {
	nodes := map[topology.NodeID]*topology.Node{}
	for _, n := range snap.Nodes {
		nodes[n.ID] = new(*n)
	}
	follow := func(n *topology.Node, primary topology.NodeID) {
		n.Flags, n.Primary, n.Slots, n.Replication.LinkUp = []topology.Flag{topology.FlagReplica}, primary, slot.Set{}, true
		if primary == "" {
			n.Flags = []topology.Flag{topology.FlagPrimary}
		}
	}
	for _, step := range steps {
		switch n := nodes[step.Node]; step.Action {
		case plan.Join:
			if n.IsReplica() && slices.ContainsFunc(detached, func(s plan.Step) bool { return s.Node == n.ID }) {
				follow(n, "")
				n.Keys, n.SlotKeys = nil, nil
			}
		case plan.Replicate:
			follow(n, step.Peer)
		case plan.Failover:
			old := *nodes[step.Peer]
			for _, o := range nodes {
				if o.ID == old.ID || o.Primary == old.ID {
					follow(o, n.ID)
				}
			}
			follow(n, "")
			n.Slots, n.Keys, n.SlotKeys = old.Slots, old.Keys, old.SlotKeys
		case plan.Remove:
			delete(nodes, n.ID)
		}
	}
	return topology.NewSnapshot(slices.Collect(maps.Values(nodes)))
}
