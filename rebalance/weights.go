package rebalance

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// Weight is the operator's weight for one node, which is not yet resolved.
type Weight struct {
	Node  string
	Value float64
}

// ParseWeights reads NODE=WEIGHT pairs, several to a word if joined by commas or spaces.
func ParseWeights(words []string) ([]Weight, error) {
	var weights []Weight
	for _, word := range words {
		pairs := strings.FieldsFunc(word, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(pairs) == 0 {
			pairs = []string{word}
		}
		for _, pair := range pairs {
			name, number, _ := strings.Cut(pair, "=")
			value, ok := placement.ParseWeight(number)
			if name == "" || !ok {
				return nil, failure.Usage.Errorf("--weight %.80q is not NODE=WEIGHT with a number of 0 or more", pair).
					Next("write it like --weight 10.0.0.4:6379=1.5")
			}
			weights = append(weights, Weight{name, value})
		}
	}
	return weights, nil
}

// participant is a primary that takes part.
type participant struct {
	*topology.Node
	weight float64
}

// participants lists who takes part, and the empty primaries that do not.
func (o Options) participants(snap *topology.Snapshot, layout plan.Layout) (in []participant, leftOut []*topology.Node, err error) {
	named := map[topology.NodeID]float64{}
	for _, w := range o.Weights {
		resolve := snap.ResolvePrimary
		if w.Value == 0 {
			resolve = snap.Resolve // an emptied primary turns into a replica, and a second run must still work
		}
		n, err := resolve(w.Node)
		if err != nil {
			return nil, nil, fmt.Errorf("--weight: %w", err)
		}
		if earlier, twice := named[n.ID]; twice && earlier != w.Value {
			return nil, nil, failure.Usage.Errorf("%s is given two weights, %g and %g", n, earlier, w.Value).Next("give it one")
		}
		named[n.ID] = w.Value
	}
	if named, err = o.Stored.ByPrimary(snap, named); err != nil {
		return nil, nil, err
	}
	for _, n := range snap.Primaries() {
		weight, isNamed := named[n.ID]
		if !isNamed {
			weight = 1
		}
		if layout[n.ID].Empty() && !isNamed && (!o.UseEmpty || !n.Live()) {
			if n.Live() {
				leftOut = append(leftOut, n)
			}
			continue
		}
		if o.WeightByMaxmemory && weight > 0 {
			if n.Memory.Max == 0 {
				return nil, nil, failure.Refused.Errorf("%s has no maxmemory to take its weight from", n).Next("set maxmemory on every primary, or use --weight")
			}
			weight *= float64(n.Memory.Max)
		}
		in = append(in, participant{n, weight})
	}
	if !slices.ContainsFunc(in, func(p participant) bool { return p.weight > 0 }) {
		return nil, nil, failure.Usage.Errorf("every weight is 0, so the slots have nowhere to go").Next("give at least one primary a weight above 0")
	}
	return in, leftOut, nil
}
