package delnode

import (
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
		if got := property.Describe(Plan(snap, snap.Node(property.ID(test.node)), nil)); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestDrainMovesOnlyTheNodesSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap := property.Cluster(t, 30)
		leaving := snap.Owners()[0]
		p, err := Drain(snap, leaving.ID, true, slot.Set{})
		if (err != nil) != (len(snap.Nodes) == 1) {
			t.Fatalf("%d primaries: %v", len(snap.Nodes), err)
		}
		if err == nil && !p.Moved().Equal(leaving.Slots) {
			t.Fatalf("moved %s of %s", p.Moved(), leaving.Slots)
		}
	})
}
