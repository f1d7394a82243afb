package ledger

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// PrimaryOf finds the live primary that stands for one of the start's primaries, or is nil.
type PrimaryOf func(first topology.NodeID) *topology.Node

// leader is a shard's primary in one snapshot.
type leader struct {
	node *topology.Node
	mark *continuity.Mark
	// exposed is the slots whose keys a promotion deletes while they are open.
	exposed slot.Set
	// lapsed is the slots that it went on serving after it had told a job's target to take them.
	lapsed slot.Set
	// questions has one for each predecessor that this snapshot puts in doubt, by its run id.
	questions map[string]*Question
}

// Follow checks that each shard's primary still has all that the shard was known to have. It must
// see every snapshot that the run acts on, with hidden keys revealed.
func (l *Ledger) Follow(snap *topology.Snapshot, primaryOf PrimaryOf) {
	l.seeAll(snap)
	leaders := map[topology.NodeID]*leader{}
	// A job can have run after its source went back in time. A classic move checks the source last.
	handedOver := l.where(func(e *entry) bool { return e.handedOver && !e.atomic })
	for _, sh := range l.shards {
		if n := primaryOf(sh.first.ID); n != nil {
			exposed := guard.Exposed(l.start, sh.first, slot.All())
			leaders[sh.first.ID] = &leader{n, new(continuity.Of(n)), exposed, lapsedSlots(n), map[string]*Question{}}
			l.followShard(sh, snap, n, handedOver)
		}
	}
	l.each(slot.All(), func(s slot.Slot, e *entry) {
		from, to := leaders[e.from], leaders[e.to]
		if from != nil && e.from != e.to {
			e.followSource(s, from, to)
		}
		if to == nil {
			return
		}
		l.followTarget(s, e, from, to)
		if e.question != nil && continuity.HandedDown(e.question.predecessor, to.node, l.start, snap) {
			e.vouch(to.mark)
		}
		e.noteDeletion(s, to.node)
		if held, known := keysOf(snap, s); known && e.counted {
			e.goneSince = max(min(e.before, e.after)-held, 0)
		}
	})
}

func (l *Ledger) followShard(sh *shard, snap *topology.Snapshot, n *topology.Node, handedOver slot.Set) {
	now := continuity.Of(n)
	if writes := now.WritesOf(*sh.stored); writes != continuity.Kept {
		sh.unproven = nil
		if sh.doubt.Empty() {
			sh.unproven = sh.stored
		}
		sh.wentBack = sh.wentBack || writes == continuity.Dropped
		sh.doubt, sh.stored = sh.doubt.Union(sh.first.Slots.Minus(handedOver)), &now
	}
	if sh.unproven != nil && continuity.HandedDown(*sh.unproven, n, l.start, snap) {
		sh.doubt, sh.unproven, sh.wentBack = slot.Set{}, nil, false
	}
	sh.stored = new(sh.stored.CarriedTo(now))
}

func (e *entry) followSource(s slot.Slot, from, to *leader) {
	switch hasMoved := to != nil && to.node.Slots.Has(s); {
	case hasMoved && e.atomic && from.lapsed.Has(s):
		e.harm = cmp.Or(e.harm, CancelledLate)
	case hasMoved && e.atomic && servedLastJob(from.node, to.node, s):
	case hasMoved && e.source.isOutdated(from.node, to.node):
		e.harm = cmp.Or(e.harm, Outdated)
	case !hasMoved && !e.atomic && !e.handedOver:
		e.source.followOpen(s, from.node, from.mark)
	}
}

func (l *Ledger) followTarget(s slot.Slot, e *entry, from, to *leader) {
	if e.unsureClaim != nil && to.node.ID != e.unsureClaim.Node {
		e.harm = cmp.Or(e.harm, HalfClaimed)
	}
	last := cmp.Or(e.sentTo, e.stored)
	if last == nil {
		return
	}
	owned, continues := to.node.Slots.Has(s), to.mark.Continues(*last)
	unfinished := !e.handedOver && !owned
	sentNothing := !e.atomic && unfinished && to.node.Importing[s] != "" && to.node.SlotKeys[s] == 0
	sourceKeptAll := from != nil && from.node.Slots.Has(s) && (from.node.SlotKeys[s] > 0 || e.before == 0)
	trimmed := to.exposed.Has(s) && !e.handedOver && !e.atomic
	writes := to.mark.WritesOf(*last)

	switch {
	case continues && sentNothing: // a MIGRATE got no answer
		e.stored, e.sentTo = nil, nil
	case continues && (owned || !e.atomic): // until it owns the slot, a job may still be running
		e.store(to.mark)
	case continues:
	case e.atomic && unfinished && sourceKeptAll: // the job died with its destination
		e.stored, e.sentTo = nil, nil
	case e.sentTo == nil && writes == continuity.Kept && !trimmed:
		e.disturbed, e.stored = true, new(e.stored.CarriedTo(*to.mark))
	default:
		e.question = nil
		if e.cause == "" && !trimmed {
			refuted := l.isJobCutShort(e, *last, to.mark) || e.isMostlyGone(to.node.SlotKeys[s])
			e.question = l.questionFor(e.to, *last, to, refuted)
		}
		e.disturbed, e.stored, e.sentTo = true, nil, nil
		e.cause = cmp.Or(e.cause, Unproven)
	}
}

// isJobCutShort is true of an heir that lacks the end of a job, or may. No witness can vouch for that,
// since a job goes on after its last key, with the writes that its source has accepted meanwhile.
func (l *Ledger) isJobCutShort(e *entry, last continuity.Mark, successor *continuity.Mark) bool {
	diedUnread := e.sentTo != nil && successor.Node != last.Node && l.processOf(last).gone != 0
	return e.atomic && (diedUnread || successor.WritesOf(last) == continuity.Dropped)
}

// isMostlyGone overrules the witnesses, which busy clients may all have written again.
func (e *entry) isMostlyGone(held int64) bool {
	const tooFewToTell = 8
	sentAll := e.atomic || e.handedOver
	return sentAll && e.before > tooFewToTell && held < e.before/2
}

func (l *Ledger) questionFor(shard topology.NodeID, predecessor continuity.Mark, to *leader, refuted bool) *Question {
	if refuted { // only the predecessor's own word can help now
		return &Question{To: shard, predecessor: predecessor, refuted: true}
	}
	q := to.questions[predecessor.RunID]
	if q == nil {
		q = &Question{To: shard, predecessor: predecessor, Trail: slices.Clone(l.trails[shard])}
		q.restarted = predecessor.Node == to.node.ID
		to.questions[predecessor.RunID] = q
	}
	return q
}

// noteDeletion is for a destination that has lost a slot, or its mark, and with that the keys.
func (e *entry) noteDeletion(s slot.Slot, to *topology.Node) {
	hasNothing := !to.Slots.Has(s) && to.Importing[s] == "" && to.SlotKeys[s] == 0 && to.Hidden == 0
	if e.stored == nil || e.before == 0 || !hasNothing {
		return
	}
	const few = 2
	switch {
	case e.handedOver && !e.disturbed:
		e.cause = cmp.Or(e.cause, TakenBack)
	case e.handedOver || e.atomic || e.sent > few:
		e.cause = cmp.Or(e.cause, Unproven)
	default: // clients may have deleted so few, which the counts at the end will tell
		return
	}
	e.question = nil
}

func remembered(primaryOf PrimaryOf) PrimaryOf {
	known := map[topology.NodeID]*topology.Node{}
	return func(id topology.NodeID) *topology.Node {
		if _, asked := known[id]; !asked {
			known[id] = primaryOf(id)
		}
		return known[id]
	}
}
