package health

import (
	"cmp"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
)

// refusedWrites reports the owners that turn writes away, and the replicas that would once promoted.
func (e *examiner) refusedWrites() {
	for _, n := range e.Live() {
		refusal := cmp.Or(n.RefusesWrites(), n.OutOfMemory())
		switch {
		case refusal == nil:
		case n.IsPrimary() && !n.Slots.Empty():
			e.report(WritesRefused, one(n), n.Slots,
				fmt.Sprintf("primary %s refuses writes to %s: it %s", n, n.Slots.Phrase(), refusal.Why), advice.Say("%s", refusal.Remedy))
		case n.IsReplica():
			e.report(ReplicaCannotSave, one(n), slot.Set{},
				fmt.Sprintf("replica %s %s, so it would refuse writes if it were promoted", n, refusal.Why), advice.Say("%s", refusal.Remedy))
		}
	}
}
