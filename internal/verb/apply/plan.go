// Package apply turns a saved plan into what is left of it.
package apply

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Plan fits a saved plan to the cluster as it is now. It skips what is done, follows shards that
// have failed over, and refuses anything else that has changed.
func Plan(saved plan.Saved, snap *topology.Snapshot) (plan.Plan, error) {
	if !slices.ContainsFunc(saved.Nodes, func(n plan.SavedNode) bool { return snap.Node(n.ID) != nil }) {
		return plan.Plan{}, failure.Refused.Errorf("the plan is for another cluster: none of its nodes is in this one").
			Next("give an address of the cluster that it was made for")
	}
	scope := saved.Repair
	for _, m := range saved.Moves {
		scope = scope.Union(m.Slots)
	}
	layout, resumed, err := plan.Resume(snap, scope)
	if err != nil {
		return plan.Plan{}, err
	}
	primaries := map[topology.NodeID]topology.NodeID{}
	for _, n := range saved.Nodes {
		primaries[n.ID] = currentPrimary(snap, n)
	}
	for _, m := range saved.Moves {
		from, to := primaries[m.From], primaries[m.To]
		if to == "" {
			return plan.Plan{}, drifted("its target %s is no longer a primary", snap.Name(m.To))
		}
		if astray := m.Slots.Minus(layout[from]).Minus(layout[to]).Minus(saved.Repair); !astray.Empty() {
			return plan.Plan{}, drifted("neither %s nor %s owns %s", snap.Name(m.From), snap.Name(m.To), astray.Phrase())
		}
		layout.Give(to, m.Slots)
	}
	for _, n := range saved.Nodes {
		if count := layout[primaries[n.ID]].Len(); count != n.After {
			return plan.Plan{}, drifted("%s would end with %s, not %s", n.Addr, text.Count(count, "slot"), text.Number(n.After))
		}
	}
	return plan.Towards(snap, layout, resumed)
}

// currentPrimary is the node, or the replica that has replaced it, or "".
func currentPrimary(snap *topology.Snapshot, saved plan.SavedNode) topology.NodeID {
	self := snap.Node(saved.ID)
	if self != nil && self.IsPrimary() && (self.Live() || !self.Slots.Empty()) {
		return saved.ID
	}
	for _, id := range saved.Replicas {
		if n := snap.Node(id); n != nil && n.IsPrimary() && n.Live() {
			return id
		}
	}
	if self != nil && self.IsPrimary() {
		return saved.ID
	}
	return ""
}

func drifted(format string, args ...any) error {
	return failure.Refused.Errorf("the cluster has drifted from the plan: "+format, args...).Next("make a new plan with --simulate --save-plan")
}
