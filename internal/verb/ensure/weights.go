package ensure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/rebalance"
)

// named is the nodes that have a weight. Names that match none are reported later.
func (o Options) named(snap *topology.Snapshot) map[*topology.Node]bool {
	names, nodes := slices.Collect(maps.Keys(o.Stored.Stored)), map[*topology.Node]bool{}
	for _, w := range o.Weights {
		names = append(names, w.Node)
	}
	for _, name := range names {
		if n, err := snap.Resolve(name); err == nil {
			nodes[n] = true
		}
	}
	return nodes
}

// balance gives each weight to the shard in which its node ends, by way of the primary that the
// shard has while slots move. Shares are exact, so that a repeated run ends as a single one does.
func (r *roles) balance(moving, end *topology.Snapshot) (o rebalance.Options, err error) {
	given := map[topology.NodeID]float64{}
	for _, w := range r.Weights {
		n, err := end.Resolve(w.Node)
		if err != nil {
			return o, fmt.Errorf("--weight: %w", err)
		}
		primary := cmp.Or(n.Primary, n.ID)
		if earlier, twice := given[primary]; twice && earlier != w.Value {
			return o, failure.Usage.Errorf("the shard of %s is given two weights, %g and %g", n, earlier, w.Value).Next("give it one")
		}
		given[primary] = w.Value
	}
	weights, err := r.Stored.ByPrimary(end, given)
	if err != nil {
		return o, err
	}
	set := func(id topology.NodeID, weight float64) {
		o.Weights = append(o.Weights, rebalance.Weight{Node: string(id), Value: weight})
	}
	for _, n := range r.dissolved {
		set(n.ID, 0)
	}
	for _, primary := range end.LivePrimaries() {
		i := slices.IndexFunc(r.shards, func(s shard) bool {
			return s.current.ID == primary.ID || slices.Contains(s.Members(), r.snap.Node(primary.ID))
		})
		weight, isNamed := weights[primary.ID]
		switch {
		case isNamed && weight == 0:
			return o, failure.Usage.Errorf("the shard of %s has a weight of 0, but every shard gets slots", primary).
				Next("give it a weight above 0, or leave its nodes out and add --prune")
		case i >= 0:
			set(moving.PrimaryOf(r.shards[i].current.ID).ID, cmp.Or(weight, 1))
		case isNamed && r.hasData(primary):
			set(primary.ID, weight)
		}
	}
	return o, nil
}
