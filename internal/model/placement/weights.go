package placement

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
)

// A typo must never read as 0, which empties a node, so only plain decimals pass.
var decimal = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$`)

// ParseWeight reads a number of 0 or more.
func ParseWeight(number string) (weight float64, ok bool) {
	weight, err := strconv.ParseFloat(number, 64)
	return weight, err == nil && decimal.MatchString(number)
}

// Weights is the weights of a context. Each belongs to the shard of the node that it names.
type Weights struct {
	Stored map[string]float64
	Note   func(string) // hears of each entry that has no effect; needed if there are any
}

// ByPrimary gives the weights to the shards' present primaries. Those in given win.
func (w Weights) ByPrimary(snap *topology.Snapshot, given map[topology.NodeID]float64) (map[topology.NodeID]float64, error) {
	weights := map[topology.NodeID]float64{}
	for _, name := range slices.Sorted(maps.Keys(w.Stored)) {
		primary, err := w.primaryFor(snap, name)
		if err != nil {
			return nil, err
		}
		if _, overridden := given[primary]; overridden || primary == "" {
			continue
		}
		if earlier, twice := weights[primary]; twice && earlier != w.Stored[name] {
			return nil, failure.Usage.Errorf("the context gives the shard of %s two weights, %g and %g", snap.Name(primary), earlier, w.Stored[name]).
				Next("keep one of them in the file")
		}
		weights[primary] = w.Stored[name]
	}
	maps.Copy(weights, given)
	return weights, nil
}

// primaryFor is empty for an entry that has no effect.
func (w Weights) primaryFor(snap *topology.Snapshot, name string) (topology.NodeID, error) {
	n, err := snap.Resolve(name)
	switch weight := w.Stored[name]; {
	case errors.Is(err, topology.ErrUnknownNode):
		w.Note(fmt.Sprintf("the context has a weight for %s, which is not in the cluster", name))
	case err != nil:
		return "", fmt.Errorf("the context's weights: %w", err)
	case n.IsReplica() && weight == 0: // an emptied primary joins another shard, which must not be emptied in turn
		w.Note(fmt.Sprintf("the context's weight of 0 for %s has no effect, as it is a replica", name))
	case n.IsReplica():
		return n.Primary, nil
	case n.Live() || !n.Slots.Empty():
		return n.ID, nil
	case weight != 0 && weight != 1:
		return "", failure.Refused.Errorf("%s is down and has no slots, so ctl cannot tell which shard has its weight of %g", n, weight).
			Next("bring it back, or give the weight in the context to the node that replaced it")
	}
	return "", nil
}
