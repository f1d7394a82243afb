package discover

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// For a moment after a failover, the old primary is listed as one that has no slots.
func TestThePeerForRevealingIsNoReplacedPrimary(t *testing.T) {
	self, replaced, owner := property.Primary(0, slot.Span(0, 9)), property.Primary(1, slot.Set{}), property.Primary(2, slot.Of(10))
	self.View = &topology.View{Members: []*topology.Member{&self.Member, &replaced.Member, &owner.Member}}
	if peer := peerFor(self); peer.ID != owner.ID {
		t.Errorf("it names %s", peer.ID.Short())
	}
}
