package migrate

import (
	"sync"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
)

// engineChoice is which slots move atomically. It goes by slots, because failovers change the nodes.
type engineChoice struct {
	mu       sync.Mutex
	atomic   slot.Set
	failures []slot.Set
}

func newEngineChoice(routes []Route) *engineChoice {
	e := &engineChoice{}
	for _, r := range routes {
		if r.Engine == Atomic {
			e.atomic = e.atomic.Union(r.Slots)
		}
	}
	return e
}

func (e *engineChoice) isAtomic(m plan.Move) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return m.Slots.Minus(e.atomic).Empty()
}

// countFailure notes a failure, and counts those since any of the slots last moved.
func (e *engineChoice) countFailure(left slot.Set) (count int) {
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

func (e *engineChoice) failureCount() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.failures)
}

func (e *engineChoice) useClassic(slots slot.Set) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.atomic = e.atomic.Minus(slots)
}
