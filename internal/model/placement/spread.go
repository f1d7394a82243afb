package placement

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// Spread makes count shards of the nodes. Primaries go to as many zones, then hosts, as there
// are; a shard's members stay apart as far as they can. Ties follow the order of the nodes.
func Spread(nodes []*topology.Node, count int) []Shard {
	primaries := PickPrimaries(nodes, nil, nodes, count)
	shards := make([]Shard, count)
	for i, n := range primaries {
		shards[i].Primary = n
	}
	return Attach(shards, slices.DeleteFunc(slices.Clone(nodes), func(n *topology.Node) bool { return slices.Contains(primaries, n) }))
}

// PickPrimaries chooses up to count of the candidates, in the zones and on the hosts that have the
// fewest primaries so far, and then the most of all the nodes.
func PickPrimaries(all, primaries, candidates []*topology.Node, count int) (picked []*topology.Node) {
	population, primariesIn := map[Domain]int{}, map[Domain]int{}
	add := func(counts map[Domain]int, nodes ...*topology.Node) {
		for _, n := range nodes {
			for _, level := range levels {
				counts[domainOf(n, level)]++
			}
		}
	}
	add(population, all...)
	add(primariesIn, primaries...)
	for rest := slices.Clone(candidates); len(picked) < count && len(rest) > 0; {
		best := slices.MinFunc(rest, func(a, b *topology.Node) int {
			by := func(counts map[Domain]int, level Level) int {
				return cmp.Compare(counts[domainOf(a, level)], counts[domainOf(b, level)])
			}
			return cmp.Or(by(primariesIn, Zone), by(primariesIn, Host), -by(population, Zone), -by(population, Host))
		})
		picked, rest = append(picked, best), slices.DeleteFunc(rest, func(n *topology.Node) bool { return n == best })
		add(primariesIn, best)
	}
	return picked
}

// Attach shares out new replicas: to the shards with fewest, and apart from their members.
// The replicas that the shards already have stay where they are.
func Attach(shards []Shard, replicas []*topology.Node) []Shard {
	shards = slices.Clone(shards)
	type seat struct{ shard, index int }
	var seats []seat
	for _, replica := range replicas {
		best := 0
		for i := range shards {
			if cmp.Or(len(shards[i].Replicas)-len(shards[best].Replicas), closeness(shards[i], replica)-closeness(shards[best], replica)) < 0 {
				best = i
			}
		}
		seats = append(seats, seat{best, len(shards[best].Replicas)})
		shards[best].Replicas = append(slices.Clip(shards[best].Replicas), replica)
	}
	// The last replicas had no choice, so trade places while that helps. Each trade lowers the total.
	for improved := true; improved; {
		improved = false
		for i, a := range seats {
			for _, b := range seats[i+1:] {
				x, y := &shards[a.shard].Replicas[a.index], &shards[b.shard].Replicas[b.index]
				cost := func() int { return closeness(shards[a.shard], *x) + closeness(shards[b.shard], *y) }
				before := cost()
				if *x, *y = *y, *x; before > 0 && cost() < before {
					improved = true
				} else {
					*x, *y = *y, *x
				}
			}
		}
	}
	return shards
}

// Trade is for new replicas that Attach could not keep away from their primaries, as when a shard is
// added on one new host. Each may change places once with a replica that canLeave its shard.
func Trade(shards []Shard, newcomers []*topology.Node, canLeave func(*topology.Node) bool) {
	type seat struct {
		shard int
		node  **topology.Node
	}
	var open, settled []seat
	for i := range shards {
		for j, n := range shards[i].Replicas {
			if s := (seat{i, &shards[i].Replicas[j]}); slices.Contains(newcomers, n) {
				open = append(open, s)
			} else if canLeave(n) {
				settled = append(settled, s)
			}
		}
	}
	for _, a := range open {
		best, bestGain := -1, primaryWeight/2 // less is not worth a full sync
		for i, b := range settled {
			cost := func() int { return closeness(shards[a.shard], *a.node) + closeness(shards[b.shard], *b.node) }
			before := cost()
			*a.node, *b.node = *b.node, *a.node
			if gain := before - cost(); gain > bestGain {
				best, bestGain = i, gain
			}
			*a.node, *b.node = *b.node, *a.node
		}
		if best >= 0 {
			*a.node, *settled[best].node = *settled[best].node, *a.node
			settled = slices.Delete(settled, best, best+1)
		}
	}
}

const primaryWeight = 1 << 10

// closeness scores the zones and hosts that a replica shares with its shard. The primary
// counts for more than any number of fellow replicas.
func closeness(shard Shard, replica *topology.Node) (score int) {
	for _, level := range levels {
		if together(shard.Primary, replica, level) {
			score += primaryWeight
		}
		for _, other := range shard.Replicas {
			if other != replica && together(other, replica, level) {
				score++
			}
		}
	}
	return score
}

// BestPrimaryFor is the primary that a new replica helps most: among those on other hosts, if there are
// any, the one with the fewest replicas, then the one whose shard is furthest from it.
func BestPrimaryFor(shards []Shard, replica *topology.Node) *topology.Node {
	apart := slices.DeleteFunc(slices.Clone(shards), func(s Shard) bool { return together(s.Primary, replica, Host) })
	if len(apart) > 0 {
		shards = apart
	}
	return slices.MinFunc(shards, func(a, b Shard) int {
		return cmp.Or(len(a.Replicas)-len(b.Replicas), closeness(a, replica)-closeness(b, replica))
	}).Primary
}
