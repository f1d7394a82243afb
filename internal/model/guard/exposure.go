package guard

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Exposed is the slots whose keys a failover of the target would delete while they are open. A
// Redis replica remembers its shard's last atomic migration, and when promoted drops any keys in its
// slots that it does not own, as it does not own those that a classic move is bringing back.
func Exposed(snap *topology.Snapshot, to *topology.Node, slots slot.Set) slot.Set {
	if to.Dialect != topology.RedisAtomic || len(snap.ReplicasOf(to.ID)) == 0 {
		return slot.Set{}
	}
	if !to.Allowed(topology.CheckJobs) && (to.Calls == nil || to.Calls["cluster|syncslots"].Ran > 0) {
		return slots // there has been a job, and this user may not ask which slots it had
	}
	if jobs := slices.Concat(to.Jobs, to.PastJobs); len(jobs) > 0 {
		return slots.Intersect(jobs[0].Slots)
	}
	return slot.Set{}
}

// Exposure explains the slots that are Exposed.
func Exposure(snap *topology.Snapshot, to *topology.Node, slots slot.Set) string {
	migrated := "has migrated"
	if !to.Allowed(topology.CheckJobs) {
		migrated = "may have migrated"
	}
	return fmt.Sprintf("a failover of %s during the move would delete the keys that it has received in %s, because its shard %s those slots atomically before",
		to, Exposed(snap, to, slots).Phrase(), migrated)
}
