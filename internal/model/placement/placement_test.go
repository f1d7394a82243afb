package placement_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestMain(m *testing.M) { property.Main(m) }

// drawNodes puts nodes on up to five hosts, which are in up to three zones or in none.
func drawNodes(t *rapid.T, count int) []*topology.Node {
	hosts, zones := rapid.IntRange(1, 5).Draw(t, "hosts"), rapid.IntRange(0, 3).Draw(t, "zones")
	nodes := make([]*topology.Node, count)
	for i := range nodes {
		host := rapid.IntRange(0, hosts-1).Draw(t, "host")
		nodes[i] = property.Primary(i, slot.Set{})
		if nodes[i].Addr = (topology.Addr{Host: fmt.Sprint("h", host), Port: i}); zones > 0 {
			nodes[i].Zone = fmt.Sprint("z", host%zones)
		}
	}
	return nodes
}

// closeToPrimary counts the hosts and zones that replicas share with their primaries.
func closeToPrimary(shards []placement.Shard) (shared int) {
	for _, s := range shards {
		for _, r := range s.Replicas {
			if r.Addr.Host == s.Primary.Addr.Host {
				shared++
			}
			if r.Zone != "" && r.Zone == s.Primary.Zone {
				shared++
			}
		}
	}
	return shared
}

func permute(items []*topology.Node, from int, visit func()) {
	if from == len(items) {
		visit()
	}
	for i := from; i < len(items); i++ {
		items[from], items[i] = items[i], items[from]
		permute(items, from+1, visit)
		items[from], items[i] = items[i], items[from]
	}
}

func TestSpreadIsAsGoodAsBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([][2]int{{3, 1}, {4, 1}, {5, 1}, {2, 2}, {3, 2}}).Draw(t, "shards and replicas")
		nodes := drawNodes(t, size[0]*(1+size[1]))
		shards := placement.Spread(nodes, size[0])
		var replicas []*topology.Node
		zones, used := map[string]bool{}, map[string]bool{}
		for _, s := range shards {
			if replicas = append(replicas, s.Replicas...); len(s.Replicas) != size[1] {
				t.Fatalf("a shard has %d replicas", len(s.Replicas))
			}
			for _, n := range s.Members() {
				zones[cmp.Or(n.Zone, n.Addr.Host)] = true
			}
			used[cmp.Or(s.Primary.Zone, s.Primary.Addr.Host)] = true
		}
		if len(used) != min(len(zones), size[0]) {
			t.Fatalf("primaries use %d of %d domains", len(used), len(zones))
		}
		got := closeToPrimary(shards)
		permute(replicas, 0, func() {
			other := slices.Clone(shards)
			for i := range other {
				other[i].Replicas = replicas[i*size[1] : (i+1)*size[1]]
			}
			if best := closeToPrimary(other); best < got {
				t.Fatalf("%v shares %d, and %v only %d", shards, got, other, best)
			}
		})
	})
}

// losses removes each host and zone in turn, and counts the shards and the majorities that go with it.
func losses(shards []placement.Shard) (lost [2]int) {
	domains := map[string]bool{}
	for _, s := range shards {
		for _, n := range s.Members() {
			domains[n.Addr.Host], domains[n.Zone] = true, true
		}
	}
	delete(domains, "")
	for domain := range domains {
		survives, voters := func(n *topology.Node) bool { return n.Addr.Host != domain && n.Zone != domain }, 0
		for _, s := range shards {
			if !slices.ContainsFunc(s.Members(), survives) {
				lost[0]++
			}
			if survives(s.Primary) {
				voters++
			}
		}
		if 2*voters <= len(shards) {
			lost[1]++
		}
	}
	return lost
}

// changed is nil for a change that is not allowed.
func changed(shards []placement.Shard, c placement.Change) []placement.Shard {
	next := slices.Clone(shards)
	from := slices.IndexFunc(next, func(s placement.Shard) bool { return slices.Contains(s.Replicas, c.Replica) })
	to := slices.IndexFunc(next, func(s placement.Shard) bool { return s.Primary == c.Primary })
	if from < 0 || to < 0 || c.IsFailover != (from == to) || (!c.IsFailover && len(next[from].Replicas) < 2) {
		return nil
	}
	next[from].Replicas = slices.DeleteFunc(slices.Clone(next[from].Replicas), func(n *topology.Node) bool { return n == c.Replica })
	joins := c.Replica
	if c.IsFailover {
		next[to].Primary, joins = c.Replica, c.Primary
	}
	next[to].Replicas = append(slices.Clone(next[to].Replicas), joins)
	return next
}

func tryAll(shards []placement.Shard, steps int, visit func([]placement.Shard, int)) {
	visit(shards, steps)
	const deepest = 3
	for _, from := range shards {
		for _, replica := range from.Replicas {
			for _, to := range shards {
				if next := changed(shards, placement.Change{Replica: replica, Primary: to.Primary, IsFailover: to.Primary == from.Primary}); next != nil && steps < deepest {
					tryAll(next, steps+1, visit)
				}
			}
		}
	}
}

func TestRepairIsAsGoodAsBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := drawNodes(t, rapid.IntRange(5, 8).Draw(t, "nodes"))
		shards := []placement.Shard{{Primary: nodes[0]}, {Primary: nodes[1]}, {Primary: nodes[2]}}
		for i, n := range nodes[3:] {
			shards[i%3].Replicas = append(shards[i%3].Replicas, n)
		}
		if (len(placement.Risks(shards)) == 0) != (losses(shards) == [2]int{}) {
			t.Fatalf("risks %v, but losses %v", placement.Risks(shards), losses(shards))
		}
		changes, repaired := placement.Repair(shards), shards
		for _, c := range changes {
			if repaired = changed(repaired, c); repaired == nil {
				t.Fatalf("%v is not allowed", c)
			}
		}
		got := losses(repaired)
		tryAll(shards, 0, func(other []placement.Shard, steps int) {
			if best := losses(other); cmp.Or(slices.Compare(best[:], got[:]), steps-len(changes)) < 0 {
				t.Fatalf("%d changes leave %v, but %d leave %v", len(changes), got, steps, best)
			}
		})
	})
}

func TestRepairOfALargeCluster(t *testing.T) {
	var shards []placement.Shard
	for i := range 30 { // every primary is on one of three hosts
		shard := placement.Shard{Primary: property.Primary(i, slot.Set{}), Replicas: []*topology.Node{property.Primary(100+i, slot.Set{})}}
		shard.Primary.Addr.Host, shard.Replicas[0].Addr.Host = "h0", fmt.Sprint("h", 1+i%2)
		shards = append(shards, shard)
	}
	changes := placement.Repair(shards)
	for _, c := range changes {
		shards = changed(shards, c)
	}
	if len(changes) != 16 || losses(shards) != [2]int{} {
		t.Errorf("%d changes leave %v; 16 failovers leave 14 of 30 on the first host", len(changes), losses(shards))
	}
}
