package plan_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestMain(m *testing.M) { property.Main(m) }

var a, b, c = property.ID(0), property.ID(1), property.ID(2)

func TestValidateRejects(t *testing.T) {
	for want, damage := range map[string]func(*plan.Plan){
		"does not own":     func(p *plan.Plan) { p.Moves[0].Slots = slot.Of(9000) },
		"no other listed":  func(p *plan.Plan) { p.Moves[0].To = c },
		"moves twice":      func(p *plan.Plan) { p.Moves = append(p.Moves, p.Moves[0]) },
		"do not lead":      func(p *plan.Plan) { p.Nodes[0].After = p.Nodes[0].Before },
		"listed twice":     func(p *plan.Plan) { p.Nodes[1].ID = a },
		"ends with no own": func(p *plan.Plan) { p.Repair = slot.Of(16000) },
	} {
		snap := property.Snapshot(slot.Span(0, 8191), slot.Span(8192, 9999))
		layout := plan.LayoutOf(snap)
		layout.Give(b, slot.Span(0, 9))
		p, err := plan.Towards(snap, layout, slot.Set{})
		if err != nil {
			t.Fatal(err)
		}
		damage(&p)
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// Nodes are read one by one, so both ends of a handover can be seen to claim its slots.
func TestSlotsWithTwoOwnersAreRefused(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 99), slot.Span(90, 199), slot.Span(200, slot.Count-1))
	refused := func(what string, err error) {
		t.Helper()
		if failure.KindOf(err) != failure.Refused || !strings.Contains(err.Error(), "slots 90-99") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	giving := func(to topology.NodeID, slots slot.Set) error {
		layout := plan.LayoutOf(snap)
		layout.Give(to, slots)
		_, err := plan.Towards(snap, layout, slot.Set{})
		return err
	}
	for _, to := range []topology.NodeID{a, b, c} {
		refused("a move to "+to.Short(), giving(to, slot.Span(80, 109)))
	}
	_, _, err := plan.Resume(snap, slot.All())
	refused("resuming", err)

	_, _, err = plan.Resume(snap, slot.Span(0, 9))
	if err = errors.Join(err, giving(c, slot.Span(0, 9))); err != nil {
		t.Errorf("other slots: got %v", err)
	}
}
