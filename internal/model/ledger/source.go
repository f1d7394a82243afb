package ledger

import (
	"cmp"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// sourceSide is what can go wrong with a slot on the side that gives it.
type sourceSide struct {
	opened *continuity.Mark // the process that had the slot when it last opened
	left   int64            // the keys that it had after the last batch, or Uncounted
	// claim is the target's epoch just after its job, or 0.
	claim topology.Epoch

	changed  bool // it has restarted or been replaced while the slot was open
	cameBack bool // it has keys again that had moved
}

func (s *sourceSide) open(by *continuity.Mark) {
	s.opened, s.left, s.claim = by, Uncounted, 0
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

// JobEnded records the epoch under which the target has taken the slots of a job.
func (l *Ledger) JobEnded(slots slot.Set, claim topology.Epoch) {
	l.each(slots, func(_ slot.Slot, e *entry) { e.source.claim = claim })
}

// isOutdated reports whether a job was served by a primary that had been replaced, and so lacks
// whatever its heir accepted meanwhile.
//
// Epochs give the order. An heir that was elected after the target's claim has the higher one, and
// would have taken the slots back unless it had heard of the claim. One that was elected before has
// no higher epoch than the claim, and took writes until it heard.
func (s *sourceSide) isOutdated(x slot.Slot, heir, target *topology.Node) bool {
	s.claim = cmp.Or(s.claim, target.Epoch)
	if heir.ID == s.opened.Node || heir.Epoch > s.claim {
		return false
	}
	for _, job := range target.PastJobs {
		if job.State == topology.JobDone && job.Slots.Has(x) {
			return job.From != heir.ID // Redis starts a job again, from the new primary
		}
	}
	return true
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
)

// DuplicatesIn explains the keys of a slot that both ends have, and records that there are some.
func (l *Ledger) DuplicatesIn(s slot.Slot) (why Duplicates) {
	l.each(slot.Of(s), func(_ slot.Slot, e *entry) {
		switch {
		case e.harm == Unmarked:
			why = Recreated
		case e.source.changed:
			why, e.source.cameBack = CameBack, true
		}
	})
	return why
}

// NoteInherited looks at a source that had slots open before the run. A process that has their marks
// and has never sent a key has restarted or been promoted since keys left it.
func (l *Ledger) NoteInherited(slots slot.Set, from, to *topology.Node) {
	first := l.start.Node(from.ID)
	if first == nil || first.RunID != from.RunID || first.Calls == nil || first.Calls["migrate"].Ran > 0 {
		return
	}
	neverMarked := first.Server.AtLeast(7, 0) && first.Calls["cluster|setslot"].Ran == 0
	targetSawMore := to.Calls["restore-asking"].Ran > 0 && (first.Replication.PreviousEnd > 0 || from.LongestUptime < to.LongestUptime)
	if neverMarked || targetSawMore {
		l.each(slots, func(s slot.Slot, e *entry) { e.source.changed = e.source.changed || first.Migrating[s] != "" })
	}
}
