package create

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestMain(m *testing.M) { property.Main(m) }

// fresh is nodes that have met nobody.
func fresh(count int) (nodes []*topology.Node) {
	for i := range count {
		n := property.Primary(i, slot.Set{})
		n.Epoch, n.View = 0, &topology.View{Members: []*topology.Member{&n.Member}}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestEveryNodeGetsARoleAndSlotsAreEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := rapid.IntRange(0, 3).Draw(t, "replicas")
		nodes := fresh(rapid.IntRange(replicas+1, 60).Draw(t, "nodes"))
		f, err := Plan(nodes, Options{Replicas: replicas})
		if err != nil || f.Layout.RequireCoverage(slot.All()) != nil {
			t.Fatalf("%v in %v", err, f.Layout)
		}
		members, slots := 0, 0
		for _, shard := range f.Shards {
			share := f.Layout[shard.Primary.ID]
			if extra := share.Len() - slot.Count/len(f.Shards); extra < 0 || extra > 1 || len(share.Ranges()) != 1 || len(shard.Replicas) < replicas {
				t.Fatalf("one of %d shards has %s and %d replicas", len(f.Shards), share, len(shard.Replicas))
			}
			members, slots = members+len(shard.Members()), slots+share.Len()
		}
		if members != len(nodes) || slots != slot.Count {
			t.Fatalf("%d of %d nodes share %d slots", members, len(nodes), slots)
		}
	})
}

func TestPlan(t *testing.T) {
	type nodes = []*topology.Node
	for want, arrange := range map[string]func(nodes){
		"claim 0 0-8191; claim 1 8192-16383; join 0":          func(nodes) {},
		"claim 1 8192-16383; join 0":                          func(n nodes) { n[0].Slots, n[0].Epoch = slot.Span(0, 8191), 1 },
		"host1:6379 already holds 1 key":                      func(n nodes) { n[1].Keys = topology.Keyspace{0: 1} },
		"host1:6379 and another of the nodes both own slot 7": func(n nodes) { n[0].Slots, n[1].Slots = slot.Of(7), slot.Of(7) },
		"host0:6379 is already in a cluster with host9:6379, which is not among these addresses": func(n nodes) {
			n[0].View.Members = append(n[0].View.Members, &property.Primary(9, slot.Set{}).Member)
		},
	} {
		two := fresh(2)
		arrange(two)
		f, err := Plan(two, Options{Replicas: 0})
		if got := property.Describe(f.Steps, err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
