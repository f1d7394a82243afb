package guard

import (
	"fmt"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

// Exposed is the slots whose keys a failover of the target would delete while they are open. A
// Redis replica remembers its shard's atomic migrations, and when promoted drops any keys in their
// slots that it does not own, as it does not own those that a classic move is bringing back.
func Exposed(snap *topology.Snapshot, to *topology.Node, slots slot.Set) slot.Set {
	if to.Dialect != topology.RedisAtomic || len(snap.ReplicasOf(to.ID)) == 0 {
		return slot.Set{}
	}
	return slots.Intersect(to.JobSlots())
}

// Exposure explains the slots that are Exposed.
func Exposure(snap *topology.Snapshot, to *topology.Node, slots slot.Set) string {
	return fmt.Sprintf("a failover of %s would delete the keys on their way to it in %s, which its shard has migrated atomically before",
		to, Exposed(snap, to, slots).Phrase())
}
