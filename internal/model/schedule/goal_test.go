package schedule

import (
	"errors"
	"slices"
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
	c := Goal{Plan: p, Start: start, Scope: moving}
	towards := func(snap *topology.Snapshot, to int) error {
		return c.RequireAsPlanned(snap, c.RepairOptions(snap), plan.Repairs{Finish: []plan.Move{{From: property.ID(0), To: property.ID(to), Slots: moving}}})
	}
	bothPrimaries := property.Shards(func(n []*topology.Node) { n[4] = property.Primary(4, n[1].Slots) })

	if err := errors.Join(towards(start, 1), towards(bothPrimaries, 4)); err != nil {
		t.Errorf("to the shard's primary: got %v", err)
	}
	if err := towards(bothPrimaries, 1); !IsMarkedPassing(err) {
		t.Errorf("to the replaced primary: got %v", err)
	}
	if err := towards(start, 2); !errors.Is(err, ErrOtherTool) {
		t.Errorf("to another shard: got %v", err)
	}
}

func TestWhatIsLeftToDo(t *testing.T) {
	start, moving := property.Shards(nil), slot.Span(0, 9)
	layout := plan.LayoutOf(start)
	layout.Give(property.ID(1), moving)
	p, err := plan.Towards(start, layout, slot.Set{})
	if err != nil {
		t.Fatal(err)
	}
	goal := Goal{Plan: p, Start: start, Scope: moving}
	give := func(to int, slots slot.Set) func([]*topology.Node) {
		return func(n []*topology.Node) { n[0].Slots, n[to].Slots = n[0].Slots.Minus(slots), n[to].Slots.Union(slots) }
	}
	failOver := func(primary, replica int) func([]*topology.Node) {
		return func(n []*topology.Node) {
			n[primary], n[replica] = property.Replica(primary, replica), property.Primary(replica, n[primary].Slots)
		}
	}
	move := func(from, to int, slots slot.Set) []plan.Move {
		return []plan.Move{{From: property.ID(from), To: property.ID(to), Slots: slots}}
	}
	for _, tc := range []struct {
		name               string
		arrange            func([]*topology.Node)
		want               []plan.Move
		passing, otherTool bool
	}{
		{name: "nothing has moved", want: move(0, 1, moving)},
		{name: "half has moved", arrange: give(1, slot.Span(0, 4)), want: move(0, 1, slot.Span(5, 9))},
		{name: "all has moved", arrange: give(1, moving)},
		{name: "the source failed over", arrange: failOver(0, 3), want: move(3, 1, moving)},
		{name: "the target failed over", arrange: failOver(1, 4), want: move(0, 4, moving)},
		{name: "the target is down", arrange: func(n []*topology.Node) { n[1].Fault = &topology.Fault{} }, passing: true},
		{name: "a slot went elsewhere", arrange: give(2, slot.Of(3)), otherTool: true},
	} {
		got, err := goal.Remaining(property.Shards(tc.arrange))
		if !slices.EqualFunc(got, tc.want, plan.Move.Same) || IsMarkedPassing(err) != tc.passing || errors.Is(err, ErrOtherTool) != tc.otherTool {
			t.Errorf("%s: got %v, %v", tc.name, got, err)
		}
	}

	left := goal.Leftovers(property.Shards(give(1, slot.Span(0, 4))), nil, slot.Of(4))
	if got := left[property.ID(0)]; !got.Equal(slot.Span(0, 3)) {
		t.Errorf("only slots that have certainly arrived can have leftovers: got %s", got)
	}
}
