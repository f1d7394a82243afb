package health

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// doubleOwners reports each pair of primaries that claim a slot. Pairs grow with the square of
// the claimants, so too many of them become one finding.
func (e *examiner) doubleOwners() {
	const mostPairs = 50
	contested := e.Contested()
	rivals := slices.DeleteFunc(e.Owners(), func(n *topology.Node) bool { return !n.Slots.Overlaps(contested) })
	before := len(e.found)
	for i, a := range rivals {
		for _, b := range rivals[i+1:] {
			if both := a.Slots.Intersect(b.Slots); !both.Empty() {
				e.report(DoubleOwner, []*topology.Node{a, b}, both,
					fmt.Sprintf("%s (epoch %d) and %s (epoch %d) both claim %s", a, a.Epoch, b, b.Epoch, both.Phrase()), runFix)
			}
			if len(e.found)-before > mostPairs {
				e.found = e.found[:before]
				e.report(DoubleOwner, rivals, contested,
					fmt.Sprintf("primaries %s have conflicting claims to %s", text.List(rivals), contested.Phrase()), runFix)
				return
			}
		}
	}
}
