// Package rebalance plans the moves that give each primary its weighted share.
package rebalance

import (
	"math"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is what counts as balanced.
type Options struct {
	Weights           []Weight
	Stored            placement.Weights // the context's, for the shards that Weights does not name
	WeightByMaxmemory bool
	UseEmpty          bool
	Threshold         float64        // percent of its share that a node may be off by
	Load              *plan.Load     // nil to count slots
	RedisCLI          *plan.RedisCLI // nil for ctl's own choices
}

// Outcome is a plan, and what the operator should know about it.
type Outcome struct {
	plan.Plan
	LeftOut  []*topology.Node // empty primaries that take no part
	Ignored  []*topology.Node // replicas that were given a weight
	Dominant []slot.Slot      // slots that are each more than a whole share
	Uneven   bool             // the plan ends outside the threshold
}

// Plan balances the snapshot. Where it has a choice, it leaves the pinned slots where they are.
func (o Options) Plan(snap *topology.Snapshot, pinned slot.Set) (Outcome, error) {
	layout, resumed, err := plan.Resume(snap, slot.All())
	if err != nil {
		return Outcome{}, err
	}
	if len(snap.Owners()) == 0 {
		return Outcome{}, failure.Refused.Errorf("no node has any slots").Next("form a cluster with ctl create")
	}
	var ignored []*topology.Node
	if o.RedisCLI != nil {
		o.Weights, ignored = o.withoutIgnored(snap, layout)
	}
	in, leftOut, err := o.participants(snap, layout)
	if err != nil {
		return Outcome{}, err
	}
	if err := layout.RequireCoverage(slot.All()); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{LeftOut: leftOut, Ignored: ignored}
	switch {
	case o.Load != nil:
		outcome.Dominant, outcome.Uneven = o.byLoad(layout, in, pinned)
	case o.RedisCLI != nil:
		order := o.RedisCLI.Order(snap)
		slices.SortStableFunc(in, func(a, b participant) int { return order(a.Node, b.Node) })
		o.likeRedisCLI(layout, in, pinned, !resumed.Empty())
	default:
		o.bySlots(layout, in, pinned, !resumed.Empty())
	}
	outcome.Plan, err = plan.Towards(snap, layout, resumed)
	return outcome, err
}

// bySlots goes all the way to exact shares once any node is past the threshold, or a run is resumed.
func (o Options) bySlots(layout plan.Layout, in []participant, pinned slot.Set, resuming bool) {
	weights, held := weightsAndSlots(in, layout)
	counts, balanced := map[topology.NodeID]int{}, !resuming
	for i, share := range plan.Apportion(slot.Count, weights, held) {
		counts[in[i].ID] = share
		if math.Abs(float64(held[i]-share)) > float64(share)*o.Threshold/100 {
			balanced = false
		}
	}
	if !balanced {
		layout.Resize(counts, pinned)
	}
}

func weightsAndSlots(in []participant, layout plan.Layout) (weights []float64, held []int) {
	for _, p := range in {
		weights, held = append(weights, p.weight), append(held, layout[p.ID].Len())
	}
	return weights, held
}
