package migrate

import (
	"slices"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// A Valkey target that died with slots open still has their marks on disk. If it restarts, and hears
// first from a source that has let the slots go, it claims them with the highest epoch. That also wins
// back its old slots, whose keys its successor deletes. Nothing that ctl can send prevents this.

// noteDeadImporters remembers the dead primaries whose successors are to finish moves.
func (r *run) noteDeadImporters(snap *topology.Snapshot, finish []plan.Move) {
	for _, move := range finish {
		successor := snap.Node(move.To)
		if !successor.Server.HoldsMarksInFailover() {
			continue
		}
		for _, dead := range r.deadPredecessors(snap, successor) {
			if !slices.Contains(r.deadImporters, dead.ID) {
				r.deadImporters = append(r.deadImporters, dead.ID)
				r.shared.Events.Notice(event.ImporterDied.Noticef("%s died while importing slots. Do not start it again before this run has ended", dead))
			}
		}
	}
}

func (r *run) deadPredecessors(snap *topology.Snapshot, successor *topology.Node) []*topology.Node {
	first := r.goal.PrimaryAtStart(successor)
	return snap.Where(func(n *topology.Node) bool {
		if n.Live() || !n.IsPrimary() {
			return false
		}
		// If it was replaced before the run, nothing says any longer whose primary it was.
		replacedEarlier := first.ID == successor.ID && successor.Replication.PreviousEnd > 0 && n.Slots.Empty() &&
			len(first.Importing) > 0
		return n.ID == first.ID || replacedEarlier
	})
}

// requireNoDeadImporter keeps a run from ending well while such a node can still come back.
func (r *run) requireNoDeadImporter(snap *topology.Snapshot) error {
	for _, id := range r.deadImporters {
		if n := snap.Node(id); n != nil && !n.Live() {
			return failure.Incomplete.Errorf("the slots have moved, but %s died while importing them. "+
				"If it starts again as it is, it may become the primary of its shard again, with old data", n).
				Next("before you start it, delete the [SLOT-<-ID] entries from its nodes.conf")
		}
	}
	return nil
}
