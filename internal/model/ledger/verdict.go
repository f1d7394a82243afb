package ledger

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Losses is the verdict on a run, from a snapshot that Follow has seen.
func (l *Ledger) Losses(snap *topology.Snapshot, primaryOf PrimaryOf) []Loss {
	primaryOf = remembered(primaryOf)
	activity := l.Activity()
	found := l.missingOnTargets(snap, primaryOf, activity)
	return slices.Concat(found, l.reverted(snap, activity, SlotsOf(found)), l.harmed(snap, primaryOf, activity))
}

// HasReverted reports whether a shard has come back without keys that it had at the start.
func (l *Ledger) HasReverted(snap *topology.Snapshot) bool {
	inDoubt := slices.ContainsFunc(l.shards, func(sh *shard) bool { return !sh.doubt.Empty() })
	if !inDoubt {
		return false
	}
	isShown := func(loss Loss) bool { return loss.Missing > loss.Excused }
	return slices.ContainsFunc(l.reverted(snap, l.Activity(), l.where(func(*entry) bool { return true })), isShown)
}

func (l *Ledger) missingOnTargets(snap *topology.Snapshot, primaryOf PrimaryOf, activity continuity.Activity) []Loss {
	var found, short losses
	goneSince := map[topology.NodeID]int64{}
	l.each(slot.All(), func(s slot.Slot, e *entry) {
		shard := l.start.Node(e.to)
		if primaryOf(e.to) == nil {
			if e.before > 0 && e.mayHaveLeft(s, primaryOf(e.from)) {
				found.add(cmp.Or(e.cause, Silent), shard, s, 0)
			}
			return
		}
		held, known := keysOf(snap, s)
		missing := max(e.before-held, 0)
		wasEmpty := e.before == 0 && e.sent == 0
		countsProve := missing == 0 && !activity.Wrote
		switch {
		case e.cause == Unproven && (wasEmpty || countsProve):
		case e.cause == Dropped:
			found.add(Dropped, shard, s, missing, e.dropped...)
		case e.cause != "":
			found.add(e.cause, shard, s, missing)
		case known && missing > 0 && !e.source.cameBack: // keys that came back were counted twice
			short.add(Short, shard, s, missing)
			if e.counted && !e.disturbed {
				goneSince[e.to] += e.goneSince
			}
		}
	})
	unexplained := short.missing() > activity.MostRemoved()
	for target, keys := range goneSince { // what happens on a source excuses nothing that it has handed over
		unexplained = unexplained || keys > l.ActivityOf(target).AsDestination().MostRemoved()
	}
	if unexplained {
		found = append(found, short...)
	}
	return found.list(activity.MostRemoved())
}

func (l *Ledger) reverted(snap *topology.Snapshot, activity continuity.Activity, except slot.Set) (list []Loss) {
	for _, sh := range l.shards {
		var found losses
		for s := range sh.doubt.Minus(except).Each() {
			if held, known := keysOf(snap, s); known && held < sh.first.SlotKeys[s] {
				found.add(Reverted, sh.first, s, sh.first.SlotKeys[s]-held)
			}
		}
		if sh.wentBack || found.missing() > activity.MostRemoved() {
			list = append(list, found.list(activity.MostRemoved())...)
		}
	}
	return list
}

func (l *Ledger) harmed(snap *topology.Snapshot, primaryOf PrimaryOf, activity continuity.Activity) []Loss {
	var found losses
	l.each(slot.All(), func(s slot.Slot, e *entry) {
		harm := e.harm
		if harm == "" && e.source.cameBack && activity.Wrote {
			harm = Resurfaced
		}
		if harm == "" && e.source.maySendLate(snap, primaryOf(e.from), activity.Deleted > 0) {
			harm = LateSource
		}
		switch {
		case harm == "", (harm == Outdated || harm == CancelledLate) && !activity.Wrote:
		case harm == LateBatch, harm == HalfClaimed:
			found.add(harm, l.start.Node(e.to), s, 0, e.harmed...)
		default:
			found.add(harm, l.start.Node(e.from), s, 0, e.harmed...)
		}
	})
	return found.list(0)
}

func (e *entry) mayHaveLeft(s slot.Slot, from *topology.Node) bool {
	if e.atomic && !e.handedOver && from != nil && from.Slots.Has(s) && from.SlotKeys[s] > 0 {
		return false
	}
	return e.stored != nil || e.sentTo != nil || e.cause != ""
}

// keysOf counts a slot's keys on its owner, and on every primary while it is open or has no owner.
// The count is not known while the owner does not answer. That is then the source, so the run
// has not finished, and fails for that.
func keysOf(snap *topology.Snapshot, s slot.Slot) (keys int64, known bool) {
	owner := snap.OwnerOf(s)
	settled := owner != nil && owner.Live() && owner.Migrating[s] == ""
	for _, n := range snap.Nodes {
		if n == owner || !settled || n.Importing[s] != "" {
			keys += n.SlotKeys[s]
		}
	}
	return keys, len(snap.Nodes) > 0 && (owner == nil || owner.Live())
}
