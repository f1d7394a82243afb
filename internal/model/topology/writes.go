package topology

import (
	"fmt"
	"strings"

	"github.com/ctl/ctl/internal/model/text"
)

// Refusal is why a node turns writes away, and what resolves that.
type Refusal struct{ Why, Remedy string }

// RefusesWrites is nil unless the node's disk, or its want of replicas, makes it turn writes away.
// A setting that could not be read is taken at its strictest. A replica in this state crashes.
func (n *Node) RefusesWrites() *Refusal {
	points, known := n.Settings[SavePoints]
	r := n.Replication
	switch needed := n.Settings.Int(MinReplicas, 1); {
	case n.Disk.AppendFailed:
		return &Refusal{"cannot save to its append-only file (MISCONF)", "free space on its disk or repair it"}
	case n.Disk.SaveFailed && n.Settings[StopOnSaveError] != "no" && (points != "" || !known):
		return &Refusal{"cannot save its snapshot (MISCONF)", "free space on its disk or repair it, and run BGSAVE on it"}
	case r.IsPrimary && r.NeedsReplicas && r.GoodReplicas < needed:
		return &Refusal{
			fmt.Sprintf("has %d of the %d replicas that its %s asks for (NOREPLICAS)", r.GoodReplicas, needed, MinReplicas),
			fmt.Sprintf("give it a replica that is in sync, or lower its %s", MinReplicas),
		}
	}
	return nil
}

// HasTrustedCopy reports whether n is a live replica that holds data which it got from its primary
// while it ran, rather than nothing, an old snapshot, or another shard's keys.
func (n *Node) HasTrustedCopy() bool {
	return n.Live() && n.IsReplica() && n.Keys.Total() > 0 && !n.Replication.NeverLinked && !n.OtherShardsKeys
}

// OutOfMemory is nil unless n is a primary that is past maxmemory and can evict nothing. Unlike a
// node that RefusesWrites, it still deletes keys, so slots can be moved away from it.
func (n *Node) OutOfMemory() *Refusal {
	m := n.Memory
	evictable := (strings.HasPrefix(m.Policy, "allkeys") && n.Keys.Total() > 0) || (strings.HasPrefix(m.Policy, "volatile") && n.Expiring > 0)
	if !n.IsPrimary() || m.Max == 0 || m.Used <= m.Max || evictable {
		return nil
	}
	return &Refusal{
		fmt.Sprintf("uses %s, is past its maxmemory of %s, and can evict nothing under %s (OOM)", text.Bytes(m.Used), text.Bytes(m.Max), m.Policy),
		"raise its maxmemory, delete keys, or move slots to a primary that has room",
	}
}

// MayHoldKeysLostBy reports whether n, a replica with no link, has more keys than a primary whose
// data has another history, as after a restart without them.
func (n *Node) MayHoldKeysLostBy(primary *Node) bool {
	own, theirs := n.Replication, primary.Replication
	related := own.History != "" && (own.History == theirs.History || own.History == theirs.Previous)
	return n.Keys.Total() > primary.Keys.Total() && !related && (!own.LinkUp || n.Primary != primary.ID)
}

// IsTooSmallFor reports whether a replica, which by default ignores its maxmemory, would once promoted
// evict keys that its primary keeps, or refuse writes. The replica of a full cache is a little over
// its limit as a matter of course.
func (n *Node) IsTooSmallFor(primary *Node) bool {
	return n.Memory.Max > 0 && n.Memory.Used > n.Memory.Max && !n.isCacheLike(primary)
}

// isCacheLike reports whether what a replica evicts is no more than is expected of its shard.
func (n *Node) isCacheLike(primary *Node) bool {
	own, theirs := n.Memory, primary.Memory
	return own.IsCache || (primary != n && theirs.LivesAtLimit() && own.Evicts() && own.Max >= theirs.Max)
}

// HasEvictedKeysOf reports whether a replica has dropped keys that its primary still has. Its
// offset does not show that. Under writes the counts differ a little anyway.
func (n *Node) HasEvictedKeysOf(primary *Node) bool {
	if n.isCacheLike(primary) {
		return false
	}
	const slack = 100
	lacking := primary.Keys.Total() - n.Keys.Total()
	return n.Memory.Evicted > 0 && lacking > 0 && (n.Settings[IgnoreMaxmemory] == "no" || lacking > primary.Keys.Total()/slack)
}
