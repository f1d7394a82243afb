package delnode

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestRemoval(t *testing.T) {
	type nodes = []*topology.Node
	empty := func(n nodes) { n[0].Slots, n[1].Slots = slot.Set{}, slot.Span(0, 299) }
	for _, test := range []struct {
		node    int
		arrange func(nodes)
		want    string
	}{
		{3, nil, "remove 3"},
		{3, func(n nodes) { n[3].Fault = &topology.Fault{} }, "remove 3"},
		{0, func(n nodes) { empty(n); n[5].Fault = &topology.Fault{} }, "replicate 3 2; remove 0"},
		{0, nil, "host0:6379 still owns 100 slots"},
		{0, func(n nodes) { n[0].Fault = &topology.Fault{} }, "host0:6379 is down and still owns slots 0-99"},
		{0, func(n nodes) { empty(n); n[0].Keys = topology.Keyspace{0: 1} }, "host0:6379 has no slots, but holds keys or is part of an unfinished move"},
		{0, func(n nodes) { empty(n); n[1].Migrating = map[slot.Slot]topology.NodeID{1: n[0].ID} }, "host0:6379 has no slots, but holds keys or is part of an unfinished move"},
		{3, func(n nodes) { n[0].Fault, n[3].Keys = &topology.Fault{}, topology.Keyspace{0: 1} }, "the primary of host3:6379 does not answer, so this may be the only copy of its keys"},
	} {
		snap := property.Shards(test.arrange)
		if got := property.Describe(Plan(snap, []topology.NodeID{property.ID(test.node)}, nil)); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestReplicasGoWhereTheyCanReadAndStay(t *testing.T) {
	for _, test := range []struct {
		newer, leaving []int
		want           string
	}{
		{nil, []int{0, 3}, "remove 0; remove 3"},
		{nil, []int{0, 5}, "replicate 3 2; remove 0; remove 5"},
		{[]int{2}, []int{0, 5}, "replicate 3 1; remove 0; remove 5"},
		{[]int{1, 2}, []int{0}, "no primary that stays can take a replica: replica host3:6379 (redis 7.2.0) cannot read the keys of host1:6379 (redis 7.4.0)"},
	} {
		snap := property.Shards(func(n []*topology.Node) {
			n[0].Slots = slot.Set{}
			for i := range n {
				n[i].Server = topology.Server{Flavor: topology.Redis, Version: "7.2.0"}
			}
			for _, i := range test.newer {
				n[i].Server.Version = "7.4.0"
			}
		})
		var leaving []topology.NodeID
		for _, i := range test.leaving {
			leaving = append(leaving, property.ID(i))
		}
		if got := property.Describe(Plan(snap, leaving, nil)); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestDrainMovesOnlyTheNodesSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap := property.Cluster(t, 30)
		leaving := snap.Owners()[:rapid.IntRange(1, len(snap.Owners())).Draw(t, "leaving")]
		ids := topology.IDs(leaving)
		p, err := Drain(snap, ids, ids, nil, true, slot.Set{})
		if (err != nil) != (len(snap.Nodes) == len(leaving)) {
			t.Fatalf("%d primaries: %v", len(snap.Nodes), err)
		}
		var slots slot.Set
		for _, n := range leaving {
			slots = slots.Union(n.Slots)
		}
		if err == nil && !p.Moved().Equal(slots) {
			t.Fatalf("moved %s of %s", p.Moved(), slots)
		}
		for _, m := range p.Moves {
			if slices.Contains(ids, m.To) {
				t.Fatalf("%s go to a node that leaves", m.Slots)
			}
		}
	})
}
