package ledger

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// sourceSide is what can go wrong with a slot on the side that gives it.
type sourceSide struct {
	opened    *continuity.Mark // the process that had the slot when it last opened
	left      int64            // the keys that it had after the last batch, or Uncounted
	owesReply *continuity.Mark // a process that has not answered a MIGRATE
	// claim is the target's epoch just after it took the slot, or 0.
	claim topology.Epoch

	acquitted bool // its heir has been shown to have taken no write while it could
	changed   bool // it has restarted or been replaced while the slot was open
	cameBack  bool // it has keys again that had moved
}

func (s *sourceSide) open(by *continuity.Mark) {
	s.opened, s.left, s.claim, s.acquitted = by, Uncounted, 0, false
}

// followOpen looks at the source of a classic move that has not ended.
func (s *sourceSide) followOpen(x slot.Slot, from *topology.Node, now *continuity.Mark) {
	if now.Continues(*s.opened) {
		return
	}
	s.changed = true
	// A marked source creates no key, so it can have more only by going back in time.
	s.cameBack = s.cameBack || (s.left != Uncounted && from.SlotKeys[x] > s.left)
	s.opened = now
}

// Claimed records the epoch under which the target has taken the slots.
func (l *Ledger) Claimed(slots slot.Set, claim topology.Epoch) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.source.claim = claim })
}

// isOutdated reports whether the slot came from a primary that had been replaced, and so lacks
// whatever its heir accepted meanwhile.
//
// Epochs give the order. An heir that was elected after the target's claim has the higher one, and
// would have taken the slots back unless it had heard of the claim. One that was elected before has
// no higher epoch than the claim, and took writes until it heard.
func (s *sourceSide) isOutdated(heir, target *topology.Node) bool {
	s.claim = cmp.Or(s.claim, target.Epoch)
	return !s.acquitted && heir.ID != s.opened.Node && heir.Epoch <= s.claim
}

// OutdatedFrom is the slots of a shard that came from a primary which had been replaced.
func (l *Ledger) OutdatedFrom(shard topology.NodeID) slot.Set {
	return l.where(func(e *entry) bool { return e.from == shard && e.harm == Outdated })
}

// BeforePromotion is a primary's last mark as a replica, or nil.
func (l *Ledger) BeforePromotion(heir *topology.Node) *continuity.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.processOf(continuity.Of(heir)).term
}

// Acquit records that the heir took no write for as long as it had the slots.
func (l *Ledger) Acquit(slots slot.Set) {
	l.each(slots, func(_ slot.Slot, e *entry) {
		if e.source.acquitted = true; e.harm == Outdated {
			e.harm = ""
		}
	})
}

// servedLastJob is for Redis, which starts a job again from the source's heir.
func servedLastJob(heir, target *topology.Node, x slot.Slot) bool {
	for _, job := range target.PastJobs {
		if job.State == topology.JobDone && job.Slots.Has(x) {
			return job.From == heir.ID
		}
	}
	return false
}

// lapsedSlots is the slots whose latest job on the node has lapsed.
func lapsedSlots(source *topology.Node) (slots slot.Set) {
	for _, job := range slices.Backward(source.PastJobs) {
		if job.Lapsed {
			slots = slots.Union(job.Slots)
		} else if !slots.Empty() {
			slots = slots.Minus(job.Slots)
		}
	}
	return slots
}

// Duplicates is why both ends of a move can have a key.
type Duplicates int

// The reasons.
const (
	// Stale is a copy on the target that clients have never seen.
	Stale Duplicates = iota
	// Recreated is a key that a client wrote on a source which did not know that it had moved.
	Recreated
	// CameBack is an old copy on a source that has gone back in time.
	CameBack
	// Diverged is such a copy on an heir, where clients have gone on writing.
	Diverged
)

// DuplicatesIn explains the keys of a slot that both ends have, and records that there are some.
func (l *Ledger) DuplicatesIn(s slot.Slot) (why Duplicates) {
	l.each(slot.Of(s), func(_ slot.Slot, e *entry) {
		switch {
		case e.harm == Unmarked:
			why = Recreated
		case e.source.changed && l.isEditedHeir(*e.source.opened):
			why, e.source.cameBack = Diverged, true
		case e.source.changed:
			why, e.source.cameBack = CameBack, true
		}
	})
	return why
}

// isEditedHeir is true of a promoted replica whose keys clients have changed. Those are the newest,
// where a node that has restarted may be any time behind.
func (l *Ledger) isEditedHeir(m continuity.Mark) bool {
	was := l.start.Node(m.Node)
	return was != nil && was.RunID == m.RunID && was.IsReplica() && l.processOf(m).activity().Edited
}

// Forgotten is those of the slots that the run opened on a source which has been replaced since.
func (l *Ledger) Forgotten(slots slot.Set) slot.Set {
	return l.where(func(e *entry) bool { return e.source.changed }).Intersect(slots)
}

// Unanswered records that the source has not said what became of a MIGRATE, in the time allowed.
func (l *Ledger) Unanswered(s slot.Slot, from continuity.Mark) {
	l.each(slot.Of(s), func(_ slot.Slot, e *entry) { e.source.owesReply = &from })
}

// maySendLate reports whether a source that was replaced while it owed a reply can send its keys after
// all. A frozen node runs the MIGRATE when it wakes, before it hears of its heir.
func (s *sourceSide) maySendLate(snap *topology.Snapshot, from *topology.Node, clientsDelete bool) bool {
	if s.owesReply == nil || from == nil || from.ID == s.owesReply.Node {
		return false
	}
	switch old := snap.Node(s.owesReply.Node); {
	case old == nil:
		return false
	case old.Live():
		return old.RunID == s.owesReply.RunID && clientsDelete
	default:
		return old.Fault.Kind == topology.Frozen || old.Fault.TimedOut
	}
}

// NoteInherited looks at a source that had slots open before the run. A process that has their marks
// and has never sent a key has restarted or been promoted since keys left it.
func (l *Ledger) NoteInherited(slots slot.Set, from, to *topology.Node) {
	first := l.start.Node(from.ID)
	if first == nil || first.RunID != from.RunID || first.Calls == nil {
		return
	}
	if migrates := first.Calls["migrate"]; migrates.Ran > migrates.Errors { // a rehearsal ends in an error
		return
	}
	neverMarked := first.Server.AtLeast(7, 0) && first.Calls["cluster|setslot"].Ran == 0
	targetSawMore := to.Calls["restore-asking"].Ran > 0 && (first.Replication.PreviousEnd > 0 || from.LongestUptime < to.LongestUptime)
	if neverMarked || targetSawMore {
		l.each(slots, func(s slot.Slot, e *entry) { e.source.changed = e.source.changed || first.Migrating[s] != "" })
	}
}
