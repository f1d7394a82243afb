package ledger

import (
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Offsets cannot vouch for a target that restarts without a replica, or that dies just after a batch.
// Keys can. Whatever a successor has, from a snapshot, an append-only file or replication, is its
// predecessor's writes up to some point. So if it has the last keys that were sent, it has them all.

// Witness is a key that was sent.
type Witness struct {
	Name string
	// Expires is zero if it does not, or if that is not known.
	Expires time.Time
}

// step is the witnesses of one batch or job.
type step struct {
	from      topology.NodeID
	db        topology.DB
	witnesses []Witness
}

// Trail is the last steps, oldest first.
type Trail []step

// With adds a step.
func (t Trail) With(p Place, witnesses []Witness) Trail {
	const mostSteps = 12
	if len(witnesses) == 0 {
		return t
	}
	return append(t[max(len(t)-mostSteps+1, 0):], step{p.From, p.DB, witnesses})
}

// Question asks whether a target's successor has the keys that its predecessor was sent last.
type Question struct {
	To topology.NodeID // the shard's primary at the start

	predecessor continuity.Mark
	Trail
	restarted bool // the successor is the same node
	refuted   bool
}

// Place is where a witness was sent from.
type Place struct {
	From topology.NodeID // the shard's primary at the start
	DB   topology.DB
}

// Witnesses lists the keys to look for, leaving out those that may have expired.
func (t Trail) Witnesses(now time.Time) map[Place][]string {
	names := map[Place][]string{}
	for _, s := range t {
		place := Place{s.from, s.db}
		for _, w := range s.witnesses {
			if w.Expires.IsZero() || w.Expires.After(now.Add(time.Second)) {
				names[place] = append(names[place], w.Name)
			}
		}
	}
	return names
}

// Sighting is where a witness was found.
type Sighting int

// The sightings. A witness that was not looked for has none.
const (
	OnTarget Sighting = iota + 1
	OnSource          // so it had not moved after all
	Nowhere
)

// Questions lists those that nothing has answered yet.
func (l *Ledger) Questions() (open []*Question) {
	l.each(slot.All(), func(_ slot.Slot, e *entry) {
		if q := e.question; q != nil && !q.refuted && !slices.Contains(open, q) {
			open = append(open, q)
		}
	})
	return open
}

// Answer settles a question with what was found. successor is the node that was searched.
func (l *Ledger) Answer(q *Question, found map[string]Sighting, successor continuity.Mark) {
	clientsRemove := l.Activity().MostRemoved() > 0
	vouched := q.isVouchedFor(found, clientsRemove)
	l.each(slot.All(), func(_ slot.Slot, e *entry) {
		switch {
		case e.question != q:
		case vouched:
			e.vouch(&successor)
		default:
			q.refuted = true
		}
	})
}

func (e *entry) vouch(successor *continuity.Mark) {
	e.cause, e.question, e.stored = "", nil, successor
}

// VouchesForRestart is the same rule for a node that has restarted, where no deletion is excused.
func (t Trail) VouchesForRestart(found map[string]Sighting) bool {
	return (&Question{Trail: t, restarted: true}).isVouchedFor(found, false)
}

// isVouchedFor allows for clients that have deleted a few of the witnesses, and for clients that
// have written a few of them again. Lost keys are all the last ones, which deleted keys seldom are.
func (q *Question) isVouchedFor(found map[string]Sighting, clientsRemove bool) bool {
	if len(found) == 0 {
		return false
	}
	var present, absent int
	// doubt is by how many the absent outnumber the present, among any last keys from a source.
	doubt := map[topology.NodeID]int{}
	lastStepGone := map[topology.NodeID]bool{}
	for _, s := range q.Trail {
		if s.neverLeft(found) {
			continue
		}
		arrived, gone := 0, 0
		for _, w := range s.witnesses {
			switch found[w.Name] {
			case OnTarget:
				arrived++
				doubt[s.from] = max(doubt[s.from]-1, 0)
			case Nowhere:
				gone++
				doubt[s.from]++
			default:
			}
		}
		if arrived+gone > 0 {
			lastStepGone[s.from] = arrived == 0
		}
		present, absent = present+arrived, absent+gone
	}
	if absent > present || (absent > 0 && !clientsRemove) {
		return false
	}
	const mostByChance = 3
	for from, count := range doubt {
		// A replica can lag by a single batch, where a snapshot is hardly ever that recent.
		if count > mostByChance || (lastStepGone[from] && !q.restarted) {
			return false
		}
	}
	return true
}

// neverLeft is true of a batch that was cut off before its first key. Keys leave in order, so the few
// that the source now lacks were deleted there.
func (s step) neverLeft(found map[string]Sighting) bool {
	stayed := 0
	for _, w := range s.witnesses {
		if found[w.Name] == OnSource {
			stayed++
		}
	}
	return found[s.witnesses[0].Name] == OnSource && 2*stayed > len(s.witnesses)
}

// SpotExcuse bounds the keys that can vanish between a look at them just before their MIGRATE and one
// on the target just after it, if none was about to expire. own is the ASKINGs of that second look.
//
// A client can reach an imported key only by ASKING, so the target's other traffic explains nothing.
func SpotExcuse(source, target continuity.Activity, own int64) int64 {
	excuse := source.Evicted + source.ExpiredFields + target.Evicted + target.ExpiredFields
	if source.Wrote {
		excuse += source.Deleted + source.Expired
	}
	if target.Wrote && target.Asked > own {
		excuse += target.AsDestination().Deleted + target.Expired
	}
	return excuse
}
