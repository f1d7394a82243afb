package migrate

import (
	"errors"
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestATargetInMidFailoverIsNotAnotherTool(t *testing.T) {
	start, moving := property.Shards(nil), slot.Span(0, 9)
	layout := plan.LayoutOf(start)
	layout.Give(property.ID(1), moving)
	p, err := plan.Towards(start, layout, slot.Set{})
	if err != nil {
		t.Fatal(err)
	}
	c := course{Plan: p, start: start, scope: moving}
	towards := func(snap *topology.Snapshot, to int) error {
		return c.requireOnCourse(snap, c.repairOptions(snap), []plan.Move{{From: property.ID(0), To: property.ID(to), Slots: moving}})
	}
	bothPrimaries := property.Shards(func(n []*topology.Node) { n[4] = property.Primary(4, n[1].Slots) })

	if err := errors.Join(towards(start, 1), towards(bothPrimaries, 4)); err != nil {
		t.Errorf("to the shard's primary: got %v", err)
	}
	if err := towards(bothPrimaries, 1); !isPassing(err) {
		t.Errorf("to the replaced primary: got %v", err)
	}
	if err := towards(start, 2); !errors.Is(err, errOtherTool) {
		t.Errorf("to another shard: got %v", err)
	}
}
