// Package property holds what the tests of pure code share: a fixed seed, and made-up clusters.
package property

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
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
	}}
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
