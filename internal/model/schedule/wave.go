package schedule

import (
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

const (
	// SourcesPerTarget is how many sources feed one target at once.
	SourcesPerTarget = 3
	// MostPairs is how many pairs run at once, which bounds ctl's memory and connections.
	MostPairs = 12
)

// NextWave picks moves that may run together: no node is a source in one and a target in another.
// A source whose epoch rose, as a target's does, would win back slots that it had just handed
// over, and their new owner would delete the keys.
func NextWave(moves []plan.Move) []plan.Move {
	receiving := map[topology.NodeID]bool{}
	for _, m := range moves {
		receiving[m.To] = true
	}
	// A node receives before it gives, so that it never runs out of slots and turns into a replica.
	wave := slices.DeleteFunc(slices.Clone(moves), func(m plan.Move) bool { return receiving[m.From] })
	if len(wave) == 0 {
		return moves[:1] // the moves form cycles
	}
	return wave
}
