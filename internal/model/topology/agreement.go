package topology

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
)

// Agreement is what every live node must have learned.
type Agreement struct {
	Subjects func(*Node) bool // the nodes whose roles, slots and epochs count
	Ignore   slot.Set
}

// Everyone is agreement on everything.
var Everyone = Agreement{Subjects: func(*Node) bool { return true }}

// Among is agreement on the given nodes.
func Among(ids ...NodeID) Agreement {
	return Agreement{Subjects: func(n *Node) bool { return slices.Contains(ids, n.ID) }}
}

// Gaps lists what is missing from the agreement, counting an epoch that a subject shares with
// another primary: one of the two is about to raise its own.
func (g Agreement) Gaps(snap *Snapshot) []Gap {
	subjects := snap.Where(func(n *Node) bool { return n.Live() && g.Subjects(n) })
	if gaps := gapsBetween(snap.Live(), subjects, g.Ignore); len(gaps) > 0 {
		return gaps
	}
	var gaps []Gap
	for _, n := range subjects {
		if twins := snap.epochTwins(n); n.IsPrimary() && len(twins) > 0 {
			const what = "has the same epoch as"
			gaps = append(gaps, Gap{Observer: n, Subject: twins[0], What: what}, Gap{Observer: twins[0], Subject: n, What: what})
		}
	}
	return gaps
}

// Gap is something about Subject that gossip has not yet brought to Observer.
type Gap struct {
	Observer, Subject *Node
	What              string
}

func (g Gap) String() string { return fmt.Sprintf("%s %s %s", g.Observer, g.What, g.Subject) }

// gapsBetween compares what each observer believes about each subject with what the subject says of
// itself, leaving out the given slots.
func gapsBetween(observers, subjects []*Node, ignore slot.Set) []Gap {
	var gaps []Gap
	for _, observer := range observers {
		for _, subject := range subjects {
			if what := gapBetween(observer, subject, ignore); what != "" {
				gaps = append(gaps, Gap{observer, subject, what})
			}
		}
	}
	return gaps
}

func gapBetween(observer, subject *Node, ignore slot.Set) string {
	belief := observer.View.Member(subject.ID)
	switch {
	case observer == subject:
		return ""
	case !observer.View.Sees(subject):
		return "cannot see"
	case belief.IsPrimary() != subject.IsPrimary() || belief.Primary != subject.Primary:
		return "has not learned the role of"
	case !belief.Slots.Minus(ignore).Equal(subject.Slots.Minus(ignore)):
		return "has not learned the slots of"
	case subject.IsPrimary() && belief.Epoch != subject.Epoch:
		return "has not learned the epoch of"
	}
	return ""
}

// epochTwins lists the other live primaries that share n's epoch.
func (s *Snapshot) epochTwins(n *Node) []*Node {
	return s.Where(func(o *Node) bool { return o != n && o.Live() && o.IsPrimary() && o.Epoch == n.Epoch })
}
