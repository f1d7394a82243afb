package migrate

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/property"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestWavesKeepSourcesAndTargetsApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var moves []plan.Move
		for i, pair := range rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 2, 2, rapid.ID), 1, 12).Draw(t, "pairs") {
			moves = append(moves, plan.Move{From: property.ID(pair[0]), To: property.ID(pair[1]), Slots: slot.Of(slot.Slot(i))})
		}
		wave := nextWave(moves)
		for _, a := range wave {
			if slices.ContainsFunc(wave, func(b plan.Move) bool { return a.From == b.To }) {
				t.Fatalf("%s is both in %v", a.From, wave)
			}
		}
		if len(wave) == 0 {
			t.Fatal("the wave is empty")
		}
	})
}

func TestPayloadVersions(t *testing.T) {
	server := func(flavor topology.Flavor, version int) *topology.Node {
		n := property.Primary(version, slot.Set{})
		n.Server.Flavor, n.PayloadVersion = flavor, version
		return n
	}
	redis62, redis72, redis74, valkey8, valkey9 := server("redis", 9), server("redis", 11), server("redis", 12), server("valkey", 11), server("valkey", 80)
	for _, test := range []struct {
		from, to *topology.Node
		fits     bool
	}{
		{redis62, redis74, true}, {redis74, redis72, false}, {redis72, valkey9, true}, {redis74, valkey9, false},
		{valkey8, redis74, true}, {valkey9, redis74, false}, {valkey9, valkey8, false}, {valkey9, valkey9, true},
	} {
		if err := requireCompatible(test.from, test.to); (err == nil) != test.fits {
			t.Errorf("version %d to %s %d: %v", test.from.PayloadVersion, test.to.Server.Flavor, test.to.PayloadVersion, err)
		}
	}
}
