package pair

import (
	"slices"
	"sync"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
)

// Staying is the keys that have turned out too big to move during a run. Their slots stay closed
// where they are, and the run fails once the others have moved.
type Staying struct {
	mu   sync.Mutex
	keys []guard.Oversized
}

// Add keeps the keys' slots from moving.
func (s *Staying) Add(keys []guard.Oversized) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = append(s.keys, keys...)
}

// Without takes those slots out of the moves.
func (s *Staying) Without(moves []plan.Move) []plan.Move {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.keys {
		for i := range moves {
			moves[i].Slots = moves[i].Slots.Minus(slot.Of(key.Slot))
		}
	}
	return slices.DeleteFunc(moves, func(m plan.Move) bool { return m.Slots.Empty() })
}

// Err names the keys, or is nil if there are none.
func (s *Staying) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.keys) == 0 {
		return nil
	}
	return guard.OversizedError(failure.Incomplete, s.keys)
}
