package plan

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// StrayPolicy is the operator's word on keys that may be stale copies.
type StrayPolicy string

// The policies.
const (
	AskAboutStrays StrayPolicy = "ask"
	KeepStrays     StrayPolicy = "keep"    // send them to the slot's owner
	DiscardStrays  StrayPolicy = "discard" // save them to a file, and delete them
)

// DoubtfulStrays is the slots in which a node's keys may be stale copies, or may be the only ones.
// Sending the first kind to the owner revives deleted keys, and deleting the second loses data.
func DoubtfulStrays(snap *topology.Snapshot, options RepairOptions) Layout {
	r, doubtful := newRepairer(snap, options), Layout{}
	for _, n := range r.primaries {
		doubtful[n.ID] = n.Foreign().Filter(func(s slot.Slot) bool { return r.isDoubtful(s, n) })
	}
	return doubtful
}

// UndecidedError is the refusal to guess about doubtful strays.
func UndecidedError(kind failure.Kind, snap *topology.Snapshot, h Holding) error {
	n := snap.Node(h.Node)
	return kind.Errorf("%s holds %s of %s, which it does not own. They may be old copies, as after a restart from a snapshot, or the only ones",
		n, text.Count(n.KeysIn(h.Slots), "key"), h.Slots.Phrase()).
		Next("if a move to that node was cut short, send them to the owner with --stray-keys keep; "+
			"if it used to own the slots, save them to a file and delete them").Run("fix", "--stray-keys", "discard")
}

func (r *repairer) isDoubtful(s slot.Slot, n *topology.Node) bool {
	if n.SlotKeys[s] == 0 || n.Slots.Has(s) || r.Trusted[n.ID].Has(s) ||
		slices.ContainsFunc(n.Jobs, func(j topology.Job) bool { return j.Slots.Has(s) }) {
		return false
	}
	switch owner := r.snap.OwnerOf(s); {
	case owner == nil && n.Importing[s] == "": // it is the owner that the cluster has forgotten
		return false
	case owner == nil:
		return r.Doubted[n.ID].Has(s) || r.mayBeOldCopies(n, s, n.Importing[s])
	case r.isLeftover(s, n, owner), r.markedTarget(s, owner) == n: // clients are sent to these keys
		return false
	case !owner.Live() && !slices.Contains(r.Abandoned, owner.ID): // the slot has to wait for its owner anyway
		return false
	default:
		return r.Doubted[n.ID].Has(s) || r.mayBeOldCopies(n, s, owner.ID)
	}
}

// mayBeOldCopies is false if n's own history shows that the keys came with a move.
func (r *repairer) mayBeOldCopies(n *topology.Node, s slot.Slot, owner topology.NodeID) bool {
	neverMarked := n.Server.AtLeast(7, 0) && n.Calls["cluster|setslot"].Ran == 0
	// A promoted replica has whatever its primary had, but not the marks. It has counted its primary's
	// arrivals too, so they prove nothing.
	inherited := n.Replication.PreviousEnd > 0 && n.Importing[s] == ""
	if n.Calls.Arrivals() == 0 || neverMarked || inherited || n.Unrecorded.Has(s) {
		return true
	}
	// At startup, older Redis marks the slots of any such keys as importing from their owner.
	if n.Server.Flavor != topology.Redis || n.Dialect != topology.NoAtomic || n.Importing[s] != owner {
		return false
	}
	return n.Disk.LoadedKeys > 0 || (n.Disk.LoadedKeys < 0 && n.Calls.Arrivals() < r.strays[n.ID])
}
