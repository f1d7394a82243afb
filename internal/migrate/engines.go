package migrate

import (
	"fmt"
	"sync"

	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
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

func (e *engineChoice) useClassic(slots slot.Set) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.atomic = e.atomic.Minus(slots)
}

// exposed is the slots whose keys a failover of the target would delete while they are open. A
// Redis replica remembers its shard's atomic migrations, and when promoted drops any keys in their
// slots that it does not own, as it does not own those that a classic move is bringing back.
func exposed(snap *topology.Snapshot, to *topology.Node, slots slot.Set) slot.Set {
	if to.Dialect != topology.RedisAtomic || len(snap.ReplicasOf(to.ID)) == 0 {
		return slot.Set{}
	}
	return slots.Intersect(to.JobSlots)
}

func exposure(snap *topology.Snapshot, to *topology.Node, slots slot.Set) string {
	return fmt.Sprintf("a failover of %s would delete the keys on their way to it in %s, which its shard has migrated atomically before",
		to, exposed(snap, to, slots).Phrase())
}
