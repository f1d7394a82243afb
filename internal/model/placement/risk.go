package placement

import (
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// Risk is what the loss of one zone or host would break.
type Risk struct {
	Domain
	Whole     bool             // every node is in the domain, so no placement can help
	Shards    []*topology.Node // the primaries of shards that have no member elsewhere
	Primaries []*topology.Node // all the primaries in the domain
	// Excess is how many primaries must leave for the rest to be a majority, which an election needs.
	Excess int
}

// Risks lists the zones and hosts that the cluster would not survive losing. If one host has
// every node, that is the only risk.
func Risks(shards []Shard) []Risk {
	var risks []Risk
	for _, level := range levels {
		risks = append(risks, risksAt(shards, level)...)
	}
	if i := slices.IndexFunc(risks, func(r Risk) bool { return r.Whole && r.Level == Host }); i >= 0 {
		return risks[i : i+1]
	}
	return risks
}

func risksAt(shards []Shard, level Level) []Risk {
	var risks []Risk
	index := map[Domain]int{}
	for _, s := range shards {
		d := domainOf(s.Primary, level)
		if d.Name == "" {
			continue
		}
		if _, seen := index[d]; !seen {
			index[d] = len(risks)
			risks = append(risks, Risk{Domain: d})
		}
		r := &risks[index[d]]
		r.Primaries = append(r.Primaries, s.Primary)
		if !slices.ContainsFunc(s.Replicas, func(n *topology.Node) bool { return domainOf(n, level) != d }) {
			r.Shards = append(r.Shards, s.Primary)
		}
		r.Whole = len(r.Shards) == len(shards)
		r.Excess = max(len(r.Primaries)-(len(shards)-1)/2, 0)
	}
	return slices.DeleteFunc(risks, func(r Risk) bool { return len(r.Shards) == 0 && r.Excess == 0 })
}
