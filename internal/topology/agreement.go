package topology

import (
	"fmt"

	"github.com/ctl/ctl/internal/slot"
)

// Gap is something about Subject that gossip has not yet brought to Observer.
type Gap struct {
	Observer, Subject *Node
	What              string
}

func (g Gap) String() string { return fmt.Sprintf("%s %s %s", g.Observer, g.What, g.Subject) }

// Gaps compares what each observer believes about each subject with what the subject says of
// itself, leaving out the given slots.
func Gaps(observers, subjects []*Node, ignore slot.Set) []Gap {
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

// EpochTwins lists the other live primaries that share n's epoch.
func (s *Snapshot) EpochTwins(n *Node) []*Node {
	return s.Where(func(o *Node) bool { return o != n && o.Live() && o.IsPrimary() && o.Epoch == n.Epoch })
}
