package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/topology"
)

// Change is a failover of Replica within its shard, or its move to the shard of Primary.
type Change struct {
	Replica, Primary *topology.Node
	IsFailover       bool
}

// exposure ranks placements: shards that one loss would take, then majorities, then how far off those are.
type exposure struct{ shards, majorities, excess int }

func exposureOf(shards []Shard) (e exposure) {
	for _, level := range levels {
		for _, r := range risksAt(shards, level) {
			e.shards += len(r.Shards)
			e.majorities += min(r.Excess, 1)
			e.excess += r.Excess
		}
	}
	return e
}

func (e exposure) compareRisks(o exposure) int {
	return cmp.Or(e.shards-o.shards, e.majorities-o.majorities)
}

// Repair finds changes that remove as many risks as can be removed. A replica leaves its shard
// only if another stays. Up to a dozen nodes the search is exhaustive, so no shorter list does as
// well; beyond that it takes the nearest improvement again and again.
func Repair(shards []Shard) []Change { return bestState(shards, true).changes() }

// BestPrimaries is the shards after the failovers that remove the most risks.
func BestPrimaries(shards []Shard) []Shard { return bestState(shards, false).shards }

func bestState(shards []Shard, movesReplicas bool) *state {
	const exhaustiveNodes = 12
	nodes := 0
	for _, s := range shards {
		nodes += 1 + len(s.Replicas)
	}
	at := &state{shards: shards, exposure: exposureOf(shards)}
	best := at
	if nodes <= exhaustiveNodes {
		const mostStates = 300_000
		at.explore(mostStates, movesReplicas, func(s *state) bool {
			if s.compareRisks(best.exposure) < 0 {
				best = s
			}
			return best.exposure == exposure{}
		})
		return best
	}
	const mostStatesPerStep = 20_000
	for improved := true; improved && at.exposure != (exposure{}); {
		from := at
		from.explore(mostStatesPerStep, movesReplicas, func(s *state) bool {
			if cmp.Or(s.compareRisks(from.exposure), s.excess-from.excess) < 0 {
				at = s
			}
			return at != from
		})
		if improved = at != from; at.compareRisks(best.exposure) < 0 {
			best = at // changes after the last one that removes a risk would be for nothing
		}
	}
	return best
}

type state struct {
	shards []Shard
	exposure
	previous *state
	change   Change
}

func (s *state) changes() []Change {
	if s.previous == nil {
		return nil
	}
	return append(s.previous.changes(), s.change)
}

// explore visits the states that changes lead to, nearest first, until visit returns true.
func (s *state) explore(mostStates int, movesReplicas bool, visit func(*state) bool) {
	seen := map[string]bool{s.key(): true}
	for queue := []*state{s}; len(queue) > 0; queue = queue[1:] {
		for next := range queue[0].successors {
			if !next.change.IsFailover && !movesReplicas {
				break
			}
			key := next.key()
			if seen[key] {
				continue
			}
			seen[key], next.exposure = true, exposureOf(next.shards)
			if visit(next) || len(seen) > mostStates {
				return
			}
			queue = append(queue, next)
		}
	}
}

// successors yields failovers before moves, which cost a full sync.
func (s *state) successors(yield func(*state) bool) {
	without := func(shard Shard, n *topology.Node) []*topology.Node {
		return slices.DeleteFunc(slices.Clone(shard.Replicas), func(r *topology.Node) bool { return r == n })
	}
	for i, shard := range s.shards {
		for _, replica := range shard.Replicas {
			next := slices.Clone(s.shards)
			next[i] = Shard{replica, append(without(shard, replica), shard.Primary)}
			if !replica.IsTooSmallFor(shard.Primary) && canFeed(replica, next[i].Replicas...) && !yield(&state{shards: next, previous: s, change: Change{replica, shard.Primary, true}}) {
				return
			}
		}
	}
	for i, shard := range s.shards {
		for _, replica := range shard.Replicas {
			for j, other := range s.shards {
				if i == j || len(shard.Replicas) < 2 || !canFeed(other.Primary, replica) {
					continue
				}
				next := slices.Clone(s.shards)
				next[i].Replicas, next[j].Replicas = without(shard, replica), append(slices.Clip(other.Replicas), replica)
				if !yield(&state{shards: next, previous: s, change: Change{replica, other.Primary, false}}) {
					return
				}
			}
		}
	}
}

// key is equal for states that differ only by nodes of one host, zone and version trading places.
func (s *state) key() string {
	site := func(n *topology.Node) string { return n.Zone + "/" + n.Addr.Host + "/" + n.Server.Version }
	shards := make([]string, len(s.shards))
	for i, shard := range s.shards {
		var replicas []string
		for _, n := range shard.Replicas {
			replicas = append(replicas, site(n))
		}
		slices.Sort(replicas)
		shards[i] = site(shard.Primary) + "<" + strings.Join(replicas, ",")
	}
	slices.Sort(shards)
	return strings.Join(shards, ";")
}

// canFeed reports whether each of the replicas could load the primary's data.
func canFeed(primary *topology.Node, replicas ...*topology.Node) bool {
	return !slices.ContainsFunc(replicas, func(n *topology.Node) bool {
		return n.Server != primary.Server && !topology.CanRead(primary, n) || len(primary.Modules) > 0 && guard.RequireCompatible(primary, n) != nil
	})
}
