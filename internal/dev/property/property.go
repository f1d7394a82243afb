// Package property holds what the tests of pure code share: a fixed seed, and made-up clusters.
package property

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Main runs tests with a fixed seed, unless -rapid.seed gives another.
func Main(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// ID is the i-th node's id.
func ID(i int) topology.NodeID { return topology.NodeID(fmt.Sprintf("%08x%032x", i, 0)) }

// Primary is the i-th node, alive and alone on its host.
func Primary(i int, slots slot.Set) *topology.Node {
	return &topology.Node{Member: topology.Member{
		ID: ID(i), Addr: topology.Addr{Host: fmt.Sprint("host", i), Port: 6379}, Flags: []topology.Flag{topology.FlagPrimary},
		Epoch: topology.Epoch(i + 1), Slots: slots,
	}, Facts: topology.Facts{Calls: topology.Calls{"restore-asking": {Ran: 1 << 20}}}} // any stray key came with a move
}

// Replica is the i-th node, alone on its host and in sync with the node numbered primary.
func Replica(i, primary int) *topology.Node {
	n := Primary(i, slot.Set{})
	n.Flags, n.Primary, n.Replication.LinkUp = []topology.Flag{topology.FlagReplica}, ID(primary), true
	return n
}

// Shards is a healthy cluster with no views: primaries 0 to 2, and their replicas 3 to 5. arrange
// may change the nodes first.
func Shards(arrange func(n []*topology.Node)) *topology.Snapshot {
	nodes := []*topology.Node{
		Primary(0, slot.Span(0, 99)), Primary(1, slot.Span(100, 299)), Primary(2, slot.Span(300, slot.Count-1)),
		Replica(3, 0), Replica(4, 1), Replica(5, 2),
	}
	if arrange != nil {
		arrange(nodes)
	}
	return topology.NewSnapshot(nodes)
}

// Describe words a planner's answer for a table to compare: "failover 3 0", or the error.
func Describe(steps []plan.Step, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, s := range steps {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(s.Action, " ", number(s.Node), " ", number(s.Peer), " ", s.Slots)), " "))
	}
	return strings.Join(parts, "; ")
}

func number(id topology.NodeID) string {
	if i, err := strconv.ParseInt(id.Short(), 16, 0); err == nil {
		return fmt.Sprint(i)
	}
	return ""
}

// Snapshot has a primary for each set, and no views or facts.
func Snapshot(sets ...slot.Set) *topology.Snapshot {
	nodes := make([]*topology.Node, len(sets))
	for i, slots := range sets {
		nodes[i] = Primary(i, slots)
	}
	snap := topology.NewSnapshot(nodes)
	snap.Offline = true
	return snap
}

// Scattered deals out all slots to count primaries at random, in runs of up to longest.
func Scattered(random *rand.Rand, count, longest int) []slot.Set {
	ranges := make([][]slot.Range, count)
	for first := 0; first < slot.Count; {
		last, owner := min(first+random.IntN(longest), slot.Count-1), random.IntN(count)
		ranges[owner], first = append(ranges[owner], slot.Range{First: slot.Slot(first), Last: slot.Slot(last)}), last+1
	}
	sets := make([]slot.Set, count)
	for i := range sets {
		sets[i] = slot.FromRanges(ranges[i]...)
	}
	return sets
}

// Random is a source for choices too many for rapid to draw one by one.
func Random(t *rapid.T) *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)) }

// Cluster draws up to most primaries, from whole to shredded, of which some may be empty.
func Cluster(t *rapid.T, most int) *topology.Snapshot {
	count := rapid.OneOf(rapid.IntRange(1, min(most, 8)), rapid.IntRange(1, most), rapid.Just(most)).Draw(t, "primaries")
	return Snapshot(Scattered(Random(t), count, rapid.SampledFrom([]int{3, 100, 9000}).Draw(t, "longest run"))...)
}
