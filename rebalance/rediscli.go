package rebalance

import (
	"cmp"
	"math"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// withoutIgnored drops the weights that redis-cli ignores: those of replicas, which it lists, and
// those of empty primaries that were not asked to take part.
func (o Options) withoutIgnored(snap *topology.Snapshot, layout plan.Layout) (weights []Weight, replicas []*topology.Node) {
	for _, w := range o.Weights {
		switch n, err := snap.Resolve(w.Node); {
		case err == nil && n.IsReplica():
			replicas = append(replicas, n)
		case err != nil || o.UseEmpty || !layout[n.ID].Empty():
			weights = append(weights, w)
		}
	}
	return weights, replicas
}

// likeRedisCLI is bySlots with redis-cli's threshold, rounding and pairing. in is in its order.
func (o Options) likeRedisCLI(layout plan.Layout, in []participant, pinned slot.Set, resuming bool) {
	weights, held := weightsAndSlots(in, layout)
	shares, usable := roundedDown(weights)
	if !usable || o.Threshold == 0 {
		shares = plan.Apportion(slot.Count, weights, held)
	}
	balanced := !resuming
	for i, share := range shares {
		if math.Abs(float64(held[i]-share)) > float64(held[i])*o.Threshold/100 || (share == 0 && held[i] > 0) {
			balanced = false
		}
	}
	if balanced {
		return
	}
	dealLeftOver(shares, held)

	order := make([]int, len(in))
	for i := range order {
		order[i] = i
	}
	surplus := func(i int) int { return layout[in[i].ID].Len() - shares[i] }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(surplus(a), surplus(b)) })
	for len(order) > 1 {
		receiver, donor := order[0], order[len(order)-1]
		if n := min(surplus(donor), -surplus(receiver)); n > 0 {
			layout.GiveLowest(in[donor].ID, in[receiver].ID, n, pinned)
		}
		if surplus(receiver) >= 0 {
			order = order[1:]
		} else {
			order = order[:len(order)-1]
		}
	}
}

// roundedDown is redis-cli's shares, in its precision. They are not usable if they come to more
// slots than there are, or would empty a node that has a weight.
func roundedDown(weights []float64) (shares []int, usable bool) {
	var total float32
	for _, w := range weights {
		total += float32(w)
	}
	sum := 0
	for _, w := range weights {
		quota := slot.Count / total * float32(w)
		if !(quota <= slot.Count) || (w > 0 && quota < 1) {
			return nil, false
		}
		shares, sum = append(shares, int(quota)), sum+int(quota)
	}
	return shares, sum <= slot.Count
}

// dealLeftOver gives the slots that rounding left to the receivers in turn, but none to a node that is to be empty.
func dealLeftOver(shares, held []int) {
	left := slot.Count
	var receivers, staying []int
	for i, share := range shares {
		if left -= share; share > 0 {
			staying = append(staying, i)
		}
		if share > 0 && held[i] <= share {
			receivers = append(receivers, i)
		}
	}
	if len(receivers) == 0 {
		receivers = staying
	}
	for turn := range left {
		shares[receivers[turn%len(receivers)]]++
	}
}
