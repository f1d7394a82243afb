package migrate

import (
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// course is a plan and the snapshot that it was made from. It reads any later snapshot in their
// light, and never changes: the cluster is the only record of progress.
type course struct {
	plan.Plan
	start  *topology.Snapshot
	scope  slot.Set
	repair plan.RepairOptions
}

// shardOf is the live primary that stands for one of the plan's primaries now, or nil.
func (c *course) shardOf(snap *topology.Snapshot, id topology.NodeID) *topology.Node {
	var best *topology.Node
	for _, member := range append([]topology.NodeID{id}, topology.IDs(c.start.ReplicasOf(id))...) {
		if n := snap.Node(member); n != nil && n.Live() && n.IsPrimary() && (best == nil || n.Epoch > best.Epoch) {
			best = n
		}
	}
	return best
}

// involved is the primaries that give, get or hold any of the plan's slots, as they were at the start.
func (c *course) involved() []*topology.Node {
	var nodes []*topology.Node
	for _, share := range c.Nodes {
		if n := c.start.Node(share.ID); n.Live() && share.Before.Union(share.After, n.Foreign()).Overlaps(c.scope) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// origin is the primary, when the plan was made, of the shard that n was in.
func (c *course) origin(n *topology.Node) *topology.Node {
	if p := c.start.PrimaryOf(n.ID); p != nil {
		return p
	}
	return &topology.Node{}
}

// baseline is the slots that n's shard had when the plan was made.
func (c *course) baseline(n *topology.Node) slot.Set { return c.origin(n).Slots }

// remaining is the moves that still lie between the snapshot and the plan's end.
func (c *course) remaining(snap *topology.Snapshot) ([]plan.Move, error) {
	var moves []plan.Move
	for _, share := range c.Nodes {
		wanted := share.After.Intersect(c.scope)
		if wanted.Empty() {
			continue
		}
		to := c.shardOf(snap, share.ID)
		if to == nil {
			return nil, passingf("the shard of %s has no primary that answers", share.Addr)
		}
		for _, from := range snap.LivePrimaries() {
			slots := wanted.Minus(to.Slots).Intersect(from.Slots)
			if slots.Empty() {
				continue
			}
			if stolen := slots.Minus(c.baseline(from)).Minus(c.Repair); !stolen.Empty() {
				return nil, interference("%s went to %s", stolen.Phrase(), from)
			}
			moves = append(moves, plan.Move{From: from.ID, To: to.ID, Slots: slots})
		}
	}
	return moves, nil
}

func (c *course) repairOptions(snap *topology.Snapshot) plan.RepairOptions {
	options := c.repair
	options.Goal, options.Successors = plan.Layout{}, map[topology.NodeID]topology.NodeID{}
	for _, share := range c.Nodes {
		if n := c.shardOf(snap, share.ID); n != nil {
			options.Goal[n.ID] = share.After
			for _, id := range append([]topology.NodeID{share.ID}, share.Replicas...) {
				options.Successors[id] = n.ID
			}
		}
	}
	return options
}

// requireOnCourse rejects half-done moves that lead somewhere other than the plan does.
func (c *course) requireOnCourse(snap *topology.Snapshot, options plan.RepairOptions, moves []plan.Move) error {
	for _, move := range moves {
		if heir := options.Successors[move.To]; heir != "" && heir != move.To {
			return passingf("%s has not yet stepped down for %s", snap.Name(move.To), snap.Name(heir))
		}
		if diverted := move.Slots.Minus(options.Goal[move.To]).Minus(c.Repair); !diverted.Empty() {
			return interference("%s on the way to %s", diverted.Phrase(), snap.Name(move.To))
		}
	}
	return nil
}

// jobSlots is the slots that were already moving atomically when the plan was made.
func (c *course) jobSlots() (slots slot.Set) {
	for _, job := range c.start.Jobs() {
		slots = slots.Union(job.Slots)
	}
	return slots
}

// leftovers adds, to the known ones, the slots that this run has taken from each primary's shard.
func (c *course) leftovers(snap *topology.Snapshot, known plan.Layout, inDoubt slot.Set) plan.Layout {
	var arrived slot.Set
	for _, share := range c.Nodes {
		// Where a target may lack keys, the source's copies could be the only ones.
		if n := c.shardOf(snap, share.ID); n != nil {
			arrived = arrived.Union(n.Slots.Intersect(share.After).Minus(share.Before).Minus(inDoubt))
		}
	}
	leftovers := plan.Layout{}
	for _, n := range snap.LivePrimaries() {
		leftovers[n.ID] = known[n.ID].Union(c.baseline(n).Intersect(arrived).Minus(c.Repair))
	}
	return leftovers
}
