package engine

import (
	"sync"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
)

// Choice is which slots move atomically. It goes by slots, because failovers change the nodes.
type Choice struct {
	mu       sync.Mutex
	atomic   slot.Set
	failures []slot.Set
}

// NewChoice leaves every other slot to the classic engine.
func NewChoice(atomic slot.Set) *Choice { return &Choice{atomic: atomic} }

// IsAtomic reports whether all slots of the move are for the atomic engine.
func (e *Choice) IsAtomic(m plan.Move) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return m.Slots.Minus(e.atomic).Empty()
}

// CountFailure notes a failure, and counts those since any of the slots last moved.
func (e *Choice) CountFailure(left slot.Set) (count int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failures = append(e.failures, left)
	for _, f := range e.failures {
		if f.Equal(left) {
			count++
		}
	}
	return count
}

// FailureCount is the number of jobs that have failed.
func (e *Choice) FailureCount() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.failures)
}

// UseClassic gives the slots to the classic engine.
func (e *Choice) UseClassic(slots slot.Set) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.atomic = e.atomic.Minus(slots)
}
