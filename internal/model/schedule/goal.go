// Package schedule decides what a run of slot moves does next: what is left, which moves may run
// together, and how many slots go into an atomic job.
package schedule

import (
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Goal is a plan and the snapshot that it was made from. It compares any later snapshot with
// them, and holds no progress: the cluster is the only record of that.
type Goal struct {
	Plan       plan.Plan
	Start      *topology.Snapshot
	Scope      slot.Set // the slots that the plan may touch
	BaseRepair plan.RepairOptions
}

// PrimaryNow is the live primary that stands for one of the plan's primaries now, or nil.
func (g *Goal) PrimaryNow(snap *topology.Snapshot, id topology.NodeID) *topology.Node {
	var best *topology.Node
	for _, member := range append([]topology.NodeID{id}, topology.IDs(g.Start.ReplicasOf(id))...) {
		if n := snap.Node(member); n != nil && n.Live() && n.IsPrimary() && (best == nil || n.Epoch > best.Epoch) {
			best = n
		}
	}
	return best
}

// Involved is the primaries that give, get or hold any of the plan's slots, as they were at the start.
func (g *Goal) Involved() []*topology.Node {
	var nodes []*topology.Node
	for _, share := range g.Plan.Nodes {
		if n := g.Start.Node(share.ID); n.Live() && share.Before.Union(share.After, n.Foreign()).Overlaps(g.Scope) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// PrimaryAtStart is the primary, when the plan was made, of the shard that n was in.
func (g *Goal) PrimaryAtStart(n *topology.Node) *topology.Node {
	if p := g.Start.PrimaryOf(n.ID); p != nil {
		return p
	}
	return &topology.Node{}
}

// SlotsAtStart is the slots that n's shard had when the plan was made.
func (g *Goal) SlotsAtStart(n *topology.Node) slot.Set { return g.PrimaryAtStart(n).Slots }

// Remaining is the moves that still lie between the snapshot and the plan's end.
func (g *Goal) Remaining(snap *topology.Snapshot) ([]plan.Move, error) {
	var moves []plan.Move
	for _, share := range g.Plan.Nodes {
		wanted := share.After.Intersect(g.Scope)
		if wanted.Empty() {
			continue
		}
		to := g.PrimaryNow(snap, share.ID)
		if to == nil {
			return nil, Passingf("the shard of %s has no primary that answers", share.Addr)
		}
		for _, from := range snap.LivePrimaries() {
			slots := wanted.Minus(to.Slots).Intersect(from.Slots)
			if slots.Empty() {
				continue
			}
			if g.PrimaryAtStart(from).ID == share.ID {
				return nil, Passingf("%s has not yet stepped down for %s", from, to)
			}
			if stolen := slots.Minus(g.SlotsAtStart(from)).Minus(g.Plan.Repair); !stolen.Empty() {
				return nil, Interference("%s went to %s", stolen.Phrase(), from)
			}
			moves = append(moves, plan.Move{From: from.ID, To: to.ID, Slots: slots})
		}
	}
	return moves, nil
}

// RepairOptions makes repairs lead where the plan does.
func (g *Goal) RepairOptions(snap *topology.Snapshot) plan.RepairOptions {
	options := g.BaseRepair
	options.Goal, options.Successors = plan.Layout{}, map[topology.NodeID]topology.NodeID{}
	for _, share := range g.Plan.Nodes {
		if n := g.PrimaryNow(snap, share.ID); n != nil {
			options.Goal[n.ID] = share.After
			for _, id := range append([]topology.NodeID{share.ID}, share.Replicas...) {
				options.Successors[id] = n.ID
			}
		}
	}
	return options
}

// RequireAsPlanned rejects half-done moves that lead somewhere other than the plan does.
func (g *Goal) RequireAsPlanned(snap *topology.Snapshot, options plan.RepairOptions, repairs plan.Repairs) error {
	transfers := slices.Clone(repairs.Finish)
	for _, gathering := range repairs.Gather {
		transfers = append(transfers, gathering.Move)
	}
	for _, move := range transfers {
		if successor := options.Successors[move.To]; successor != "" && successor != move.To {
			return Passingf("%s has not yet stepped down for %s", snap.Name(move.To), snap.Name(successor))
		}
	}
	for _, move := range repairs.Finish {
		if diverted := move.Slots.Minus(options.Goal[move.To]).Minus(g.Plan.Repair); !diverted.Empty() {
			return Interference("it is moving %s to %s", diverted.Phrase(), snap.Name(move.To))
		}
	}
	return nil
}

// JobSlots is the slots that were already moving atomically when the plan was made.
func (g *Goal) JobSlots() (slots slot.Set) {
	for _, job := range g.Start.Jobs() {
		slots = slots.Union(job.Slots)
	}
	return slots
}

// Leftovers adds, to the known ones, the slots that this run has taken from each primary's shard.
func (g *Goal) Leftovers(snap *topology.Snapshot, known plan.Layout, inDoubt slot.Set) plan.Layout {
	var arrived slot.Set
	for _, share := range g.Plan.Nodes {
		// Where a target may lack keys, the source's copies could be the only ones.
		if n := g.PrimaryNow(snap, share.ID); n != nil {
			arrived = arrived.Union(n.Slots.Intersect(share.After).Minus(share.Before).Minus(inDoubt))
		}
	}
	leftovers := plan.Layout{}
	for _, n := range snap.LivePrimaries() {
		leftovers[n.ID] = known[n.ID].Union(g.SlotsAtStart(n).Intersect(arrived).Minus(g.Plan.Repair))
	}
	return leftovers
}
