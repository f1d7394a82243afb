package rebalance

import (
	"cmp"
	"math"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// bin is a participant while its load is being balanced.
type bin struct {
	id                   topology.NodeID
	slots                slot.Set
	weight, load, target float64
}

func (b *bin) surplus() float64 { return b.load - b.target }

// fullness is 1 at the target.
func (b *bin) fullness(extra float64) float64 { return (b.load + extra) / b.target }

// balancer evens out a load in three passes, from coarse to fine: heavy slots one by one, runs of
// light slots off the ends of ranges, then trades for what whole slots could not reach. Each pass
// moves load only from a node above its target to one below, so little more than the surplus moves.
type balancer struct {
	*plan.Load
	bins      []*bin
	fixed     slot.Set
	tolerance float64
	mustMove  float64
}

func (o Options) byLoad(layout plan.Layout, in []participant, pinned slot.Set) (dominant []slot.Slot, uneven bool) {
	b := &balancer{Load: o.Load, fixed: pinned, tolerance: o.Threshold / 100}
	for _, p := range in {
		b.bins = append(b.bins, &bin{id: p.ID, slots: layout[p.ID], weight: p.weight, load: b.Of(layout[p.ID])})
	}
	mustDrain := slices.ContainsFunc(b.bins, func(x *bin) bool { return x.weight == 0 && !x.slots.Empty() })
	dominant, movedDominant := b.setTargets()
	before := b.imbalance()
	if !mustDrain && !movedDominant && before <= b.tolerance {
		return dominant, len(dominant) > 0
	}
	donors := slices.DeleteFunc(slices.Clone(b.bins), func(x *bin) bool { return x.surplus() <= 0 })
	for _, x := range donors {
		b.mustMove += x.surplus()
	}
	b.moveHeavySlots(donors)
	b.moveRuns(donors)
	b.emptyUnweighted()
	b.trade()
	// A gain that noise could fake is not worth a move, and would have the next run undo this one.
	after := b.imbalance()
	if !mustDrain && !movedDominant && after > b.tolerance && before-after <= max(b.tolerance, before/10) {
		return dominant, true
	}
	for _, x := range b.bins {
		layout[x.id] = x.slots
	}
	const granularity = 0.005
	return dominant, len(dominant) > 0 || after > max(b.tolerance, granularity)
}

// setTargets shares the load out by weight. A slot that is more than any share gets a node to
// itself, and the other nodes share what is left.
func (b *balancer) setTargets() (dominant []slot.Slot, movedDominant bool) {
	open := slices.DeleteFunc(slices.Clone(b.bins), func(x *bin) bool { return x.weight == 0 })
	total, heaviest := b.Of(slot.All()), b.HeaviestFirst(slot.All())
	for {
		weights := 0.0
		for _, x := range open {
			weights += x.weight
		}
		for _, x := range open {
			x.target = total * x.weight / weights
		}
		receiver := slices.MaxFunc(open, func(x, y *bin) int { return cmp.Or(cmp.Compare(x.weight, y.weight), cmp.Compare(y.load, x.load)) })
		if len(open) == 1 || len(heaviest) == 0 || b.Cost[heaviest[0]] <= receiver.target*(1+b.tolerance) {
			return dominant, movedDominant
		}
		s := heaviest[0]
		if owner := b.bins[slices.IndexFunc(b.bins, func(x *bin) bool { return x.slots.Has(s) })]; slices.Contains(open, owner) {
			receiver = owner
		} else if !b.fixed.Has(s) {
			b.move(owner, receiver, slot.Of(s))
			movedDominant = true
		}
		receiver.target, total, heaviest = b.Cost[s], total-b.Cost[s], heaviest[1:]
		open = slices.DeleteFunc(open, func(x *bin) bool { return x == receiver })
		dominant, b.fixed = append(dominant, s), b.fixed.Union(slot.Of(s))
	}
}

// imbalance is how far the worst node is from its target, as a share of it, beyond what noise explains.
func (b *balancer) imbalance() (worst float64) {
	for _, x := range b.bins {
		if x.target > 0 {
			worst = max(worst, (math.Abs(x.surplus())-b.NoiseOf(x.slots))/x.target)
		}
	}
	return worst
}

// slack is how far past its target a receiver may be filled. The sum is what the last one goes
// short by, and what may move needlessly.
func (b *balancer) slack(to *bin) float64 {
	return min(to.target*b.tolerance, b.mustMove/5) / float64(len(b.bins))
}

func (b *balancer) move(from, to *bin, slots slot.Set) {
	cost := b.Of(slots)
	from.slots, from.load = from.slots.Minus(slots), from.load-cost
	to.slots, to.load = to.slots.Union(slots), to.load+cost
}

func (b *balancer) weighted() []*bin {
	return slices.DeleteFunc(slices.Clone(b.bins), func(x *bin) bool { return x.weight == 0 })
}

func bySurplus(x, y *bin) int { return cmp.Compare(x.surplus(), y.surplus()) }

// moveHeavySlots places the slots too coarse for a run, largest first, where there is most room.
// Under a rate, it takes every hot slot this way: cold ones would move data and no load.
func (b *balancer) moveHeavySlots(donors []*bin) {
	receivers := b.weighted()
	for _, donor := range donors {
		slots := b.HeaviestFirst(donor.slots.Minus(b.fixed))
		if len(slots) == 0 {
			continue
		}
		heavy := max(donor.target/100, 4*b.Cost[slots[len(slots)/2]])
		if b.Metric.IsRate() {
			heavy = 2 * donor.load / float64(donor.slots.Len())
		}
		for _, s := range slots {
			if b.Cost[s] <= heavy {
				break
			}
			to := slices.MinFunc(receivers, bySurplus)
			if slack := b.slack(to); b.Cost[s] <= donor.surplus()+slack && b.Cost[s] <= slack-to.surplus() {
				b.move(donor, to, slot.Of(s))
			}
		}
	}
}

// moveRuns leaves out a node that a heavy slot has taken just past its target: it would give back
// thousands of light slots for next to nothing.
func (b *balancer) moveRuns(donors []*bin) {
	order := slices.DeleteFunc(slices.Clone(b.bins), func(x *bin) bool { return x.surplus() > 0 && !slices.Contains(donors, x) })
	slices.SortStableFunc(order, bySurplus)
	for low, high := 0, len(order)-1; low < high; {
		to, from := order[low], order[high]
		need, spare := -to.surplus(), from.surplus()
		if need > 0 && spare > 0 {
			b.move(from, to, b.run(from, to, min(need, spare)))
		}
		if need < spare {
			low++
		} else {
			high--
		}
	}
}

// run picks about amount of load off the ends of the donor's ranges, stepping over slots too heavy to fit.
func (b *balancer) run(from, to *bin, amount float64) slot.Set {
	var taken []slot.Slot
	closeEnough := min(amount, to.target) / 1000
	for _, edge := range plan.Edges(from.slots.Minus(b.fixed), to.slots) {
		var idle []slot.Slot // they come along only to keep a range whole
		for i := 0; i < edge.Len() && amount > closeEnough; i++ {
			switch s := edge.At(i); {
			case b.Cost[s] == 0:
				idle = append(idle, s)
			case b.Cost[s] <= amount+min(amount, b.slack(to)):
				taken, idle, amount = append(append(taken, idle...), s), nil, amount-b.Cost[s]
			case b.Cost[s] <= to.target/100:
				amount = 0 // stepping further would split a range for little gain
			default:
				idle = nil
			}
		}
	}
	if from.weight > 0 && len(taken) == from.slots.Len() {
		taken = taken[:len(taken)-1]
	}
	return slot.Of(taken...)
}

// emptyUnweighted gives away what the passes have left on nodes of weight 0.
func (b *balancer) emptyUnweighted() {
	receivers := b.weighted()
	for _, x := range b.bins {
		if x.weight > 0 {
			continue
		}
		for _, s := range b.HeaviestFirst(x.slots) {
			b.move(x, slices.MinFunc(receivers, bySurplus), slot.Of(s))
		}
		for _, r := range x.slots.Ranges() {
			b.move(x, slices.MinFunc(receivers, func(p, q *bin) int { return p.slots.Len() - q.slots.Len() }), slot.FromRanges(r))
		}
	}
}

// trade lowers the fullest node by a move or a swap with one of the emptiest, while that helps.
func (b *balancer) trade() {
	const partners, candidates = 8, 48
	bins := slices.DeleteFunc(b.weighted(), func(x *bin) bool { return x.target <= 0 })
	offers := func(x *bin) []slot.Slot {
		slots := b.HeaviestFirst(x.slots.Minus(b.fixed))
		return slots[:min(len(slots), candidates)]
	}
	for rounds := min(8*len(bins), 2000); rounds > 0 && len(bins) > 1; rounds-- {
		slices.SortFunc(bins, func(x, y *bin) int { return cmp.Or(cmp.Compare(x.fullness(0), y.fullness(0)), cmp.Compare(x.id, y.id)) })
		from := bins[len(bins)-1]
		if from.fullness(0) <= 1+max(b.tolerance, 0.001) {
			return
		}
		best, outgoing := from.fullness(0)-0.001, offers(from)
		var apply func()
		consider := func(to *bin, net float64, out, back []slot.Slot) {
			if peak := max(from.fullness(-net), to.fullness(net)); peak < best {
				best, apply = peak, func() { b.move(from, to, slot.Of(out...)); b.move(to, from, slot.Of(back...)) }
			}
		}
		for _, to := range bins[:min(partners, len(bins)-1)] {
			incoming := offers(to)
			for i, out := range outgoing {
				if from.slots.Len() > 1 {
					consider(to, b.Cost[out], outgoing[i:i+1], nil)
				}
				for j, back := range incoming {
					consider(to, b.Cost[out]-b.Cost[back], outgoing[i:i+1], incoming[j:j+1])
				}
			}
		}
		if apply == nil {
			return
		}
		apply()
	}
}
