package ensure

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/rebalance"
)

func TestMain(m *testing.M) { property.Main(m) }

// model is a cluster that takes steps as servers do, and fails the test on any that breaks a rule.
type model struct {
	t        *rapid.T
	nodes    []*topology.Node
	unjoined []topology.NodeID
	shardOf  map[topology.NodeID]int // a number that follows a shard through failovers, by its primary
	fewest   map[int]int             // the fewest replicas in sync that each shard has had while it had slots
	moved    slot.Set
}

func (m *model) snapshot() *topology.Snapshot {
	var copies []*topology.Node
	for _, n := range m.nodes {
		copies = append(copies, new(*n))
	}
	return topology.NewSnapshot(copies)
}

func (m *model) node(id topology.NodeID) *topology.Node {
	return m.nodes[slices.IndexFunc(m.nodes, func(n *topology.Node) bool { return n.ID == id })]
}

func (m *model) inSync() map[int]int {
	counts, snap := map[int]int{}, m.snapshot()
	for _, primary := range snap.Owners() {
		if _, known := m.shardOf[primary.ID]; !known {
			m.shardOf[primary.ID] = len(m.fewest)
			m.fewest[len(m.fewest)] = math.MaxInt
		}
		shard := m.shardOf[primary.ID]
		counts[shard] = len(snap.LiveReplicasOf(primary.ID))
		m.fewest[shard] = min(m.fewest[shard], counts[shard])
	}
	return counts
}

func setPrimary(n *topology.Node, primary topology.NodeID) {
	n.Primary, n.Replication.LinkUp = primary, primary != ""
	n.Flags = []topology.Flag{map[bool]topology.Flag{true: topology.FlagPrimary, false: topology.FlagReplica}[primary == ""]}
}

func (m *model) step(s plan.Step, listed []topology.NodeID) {
	n := m.node(s.Node)
	if !n.Slots.Empty() && (s.Action == plan.Replicate || s.Action == plan.Remove) {
		m.t.Fatalf("%s of %s, which has slots", s.Action, n)
	}
	if s.Action != plan.Join && (slices.Contains(m.unjoined, s.Node) || slices.Contains(m.unjoined, s.Peer)) {
		m.t.Fatalf("%s of %s before it has joined", s.Action, n)
	}
	switch s.Action {
	case plan.Join:
		m.unjoined = slices.DeleteFunc(m.unjoined, func(id topology.NodeID) bool { return id == s.Node })
	case plan.Replicate:
		if !m.node(s.Peer).IsPrimary() {
			m.t.Fatalf("%s would follow a replica", n)
		}
		setPrimary(n, s.Peer)
	case plan.Failover:
		old := m.node(s.Peer)
		if n.Primary != old.ID {
			m.t.Fatalf("%s is no replica of %s", n, old)
		}
		for _, o := range m.nodes {
			if o == old || o.Primary == old.ID {
				setPrimary(o, n.ID)
			}
		}
		setPrimary(n, "")
		n.Slots, old.Slots = old.Slots, slot.Set{}
		if shard, known := m.shardOf[old.ID]; known {
			m.shardOf[n.ID] = shard
			delete(m.shardOf, old.ID)
		}
	case plan.Remove:
		if setPrimary(n, ""); slices.Contains(listed, n.ID) {
			m.unjoined = append(m.unjoined, n.ID)
		} else {
			m.nodes = without(m.nodes, n)
		}
	}
	m.inSync()
}

func (m *model) move(move plan.Move, slots slot.Set) {
	from, to := m.node(move.From), m.node(move.To)
	if m.moved.Overlaps(slots) || !slots.Minus(from.Slots).Empty() || !to.IsPrimary() {
		m.t.Fatalf("%s cannot move from %s to %s", slots.Phrase(), from, to)
	}
	from.Slots, to.Slots, m.moved = from.Slots.Minus(slots), to.Slots.Union(slots), m.moved.Union(slots)
	m.inSync()
}

// run stops after the given number of steps and moves, as a kill would, half-way through a move.
func (m *model) run(p Plan, listed []topology.NodeID, budget int) {
	take := func(steps []plan.Step) {
		for _, s := range steps {
			if budget--; budget >= 0 {
				m.step(s, listed)
			}
		}
	}
	take(p.Detach)
	take(p.Before)
	for _, move := range p.Moves.Moves {
		if budget--; budget >= 0 {
			m.move(move, move.Slots)
		} else if budget == -1 {
			m.move(move, move.Slots.Head(move.Slots.Len()/2))
		}
	}
	take(p.After)
}

func drawCluster(t *rapid.T) *model {
	m := &model{t: t, shardOf: map[topology.NodeID]int{}, fewest: map[int]int{}}
	hosts := rapid.IntRange(1, 6).Draw(t, "hosts")
	add := func(slots slot.Set) *topology.Node {
		n := property.Primary(len(m.nodes), slots)
		n.Addr = topology.Addr{Host: fmt.Sprint("host", rapid.IntRange(1, hosts).Draw(t, "host")), Port: 7000 + len(m.nodes)}
		m.nodes = append(m.nodes, n)
		return n
	}
	owners := property.Scattered(property.Random(t), rapid.IntRange(1, 5).Draw(t, "owners"), 3000)
	for _, slots := range append(owners, make([]slot.Set, rapid.IntRange(0, 2).Draw(t, "empty"))...) {
		primary := add(slots)
		for range rapid.IntRange(0, 2).Draw(t, "replicas") {
			replica := add(slot.Set{})
			if setPrimary(replica, primary.ID); rapid.IntRange(0, 7).Draw(t, "dead") == 7 {
				replica.Fault = &topology.Fault{Kind: topology.Down}
			}
		}
	}
	for range rapid.IntRange(0, 5).Draw(t, "new") {
		m.unjoined = append(m.unjoined, add(slot.Set{}).ID)
	}
	return m
}

func TestAnyClusterReachesAnyTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawCluster(t)
		o := Options{Prune: rapid.IntRange(0, 3).Draw(t, "prune") > 0}
		for i, n := range m.nodes {
			if n.Live() && (i == 0 || slices.Contains(m.unjoined, n.ID) || rapid.IntRange(0, 3).Draw(t, "listed") > 0) {
				o.Nodes = append(o.Nodes, n.ID)
			}
		}
		o.Replicas = rapid.IntRange(0, min(2, len(o.Nodes)-1)).Draw(t, "R")
		heavy, weight := rapid.SampledFrom(o.Nodes).Draw(t, "heavy"), rapid.IntRange(1, 3).Draw(t, "weight")
		if weight > 1 {
			o.Weights = []rebalance.Weight{{Node: string(heavy), Value: float64(weight)}}
		}
		members, start := topology.IDs(m.snapshot().Nodes), m.inSync()
		for _, budget := range []int{rapid.IntRange(0, 20).Draw(t, "killed after"), math.MaxInt} {
			p, err := o.Plan(m.snapshot(), slices.Clone(m.unjoined))
			if err != nil {
				t.Fatal(err)
			}
			m.run(p, o.Nodes, budget)
		}

		end := m.snapshot()
		if p, err := o.Plan(end, m.unjoined); err != nil || !p.Empty() {
			t.Fatalf("a second run plans %v, %v and %v: %v", p.Before, p.Moves.Moves, p.After, err)
		}
		for shard, replicas := range m.inSync() {
			// A new shard has only one end.
			if before, existed := start[shard]; m.fewest[shard] < min(replicas, map[bool]int{true: before, false: o.Replicas}[existed]) {
				t.Fatalf("shard %d was down to %d replicas, between %d and %d", shard, m.fewest[shard], before, replicas)
			}
		}
		if !o.Prune {
			if !slices.Equal(topology.IDs(end.Nodes), members) {
				t.Fatal("a member has gone without --prune")
			}
			return
		}
		requireShape(t, end, o, heavy, weight)

		for _, n := range end.Where((*topology.Node).IsReplica) {
			m.step(plan.Step{Action: plan.Failover, Node: n.ID, Peer: m.node(n.ID).Primary}, o.Nodes)
			if p, err := o.Plan(m.snapshot(), nil); err != nil || !p.Empty() {
				t.Fatalf("a failover to %s counts as drift: %v", n, err)
			}
		}
	})
}

func requireShape(t *rapid.T, end *topology.Snapshot, o Options, heavy topology.NodeID, weight int) {
	shards := len(o.Nodes) / (o.Replicas + 1)
	if len(end.Nodes) != len(o.Nodes) || len(end.Primaries()) != shards || !end.Uncovered().Empty() {
		t.Fatalf("%d nodes and %d primaries, not %d and %d", len(end.Nodes), len(end.Primaries()), len(o.Nodes), shards)
	}
	for _, primary := range end.Primaries() {
		share := slot.Count / (shards + weight - 1)
		if end.PrimaryOf(heavy) == primary {
			share = slot.Count * weight / (shards + weight - 1)
		}
		if extra := primary.Slots.Len() - share; extra < 0 || extra > 1 || len(end.ReplicasOf(primary.ID)) < o.Replicas {
			t.Fatalf("%s has %d slots and %d replicas", primary, primary.Slots.Len(), len(end.ReplicasOf(primary.ID)))
		}
	}
}

func TestAShardOnANewHostGetsItsReplicaFromAnother(t *testing.T) {
	var o Options
	snap := property.Shards(func([]*topology.Node) {})
	for i := 6; i < 8; i++ {
		n := property.Primary(i, slot.Set{})
		n.Addr = topology.Addr{Host: "new", Port: i}
		snap = snap.With(n)
	}
	o.Nodes, o.Replicas = topology.IDs(snap.Nodes), 1
	p, err := o.Plan(snap, nil)
	if got, want := property.Describe(p.Before, err), "replicate 7 0; replicate 3 6"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
