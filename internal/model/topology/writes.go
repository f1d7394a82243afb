package topology

import "fmt"

// Refusal is why a node turns writes away, and what mends that.
type Refusal struct{ Why, Remedy string }

// RefusesWrites is nil unless the node's disk, or its want of replicas, makes it turn writes away.
// A setting that could not be read is taken at its strictest. A replica in this state crashes.
func (n *Node) RefusesWrites() *Refusal {
	points, known := n.Settings[SavePoints]
	r := n.Replication
	switch needed := n.Settings.Int(MinReplicas, 1); {
	case n.Disk.AppendFailed:
		return &Refusal{"cannot save to its append-only file (MISCONF)", "free or mend its disk"}
	case n.Disk.SaveFailed && n.Settings[StopOnSaveError] != "no" && (points != "" || !known):
		return &Refusal{"cannot save its snapshot (MISCONF)", "free or mend its disk, and run BGSAVE on it"}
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
