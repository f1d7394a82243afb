package schedule

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestWavesKeepSourcesAndTargetsApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var moves []plan.Move
		for i, pair := range rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 2, 2, rapid.ID), 1, 12).Draw(t, "pairs") {
			moves = append(moves, plan.Move{From: property.ID(pair[0]), To: property.ID(pair[1]), Slots: slot.Of(slot.Slot(i))})
		}
		wave := NextWave(moves)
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
