package apply

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestPlanFitsTheClusterAsItIsNow(t *testing.T) {
	before := property.Shards(nil)
	layout := plan.LayoutOf(before)
	layout.Give(property.ID(1), slot.Span(90, 99))
	saved, err := plan.Towards(before, layout, slot.Set{})
	if err != nil {
		t.Fatal(err)
	}
	type nodes = []*topology.Node
	hand := func(from, to int, slots slot.Set) func(nodes) {
		return func(n nodes) { n[from].Slots, n[to].Slots = n[from].Slots.Minus(slots), n[to].Slots.Union(slots) }
	}
	for want, arrange := range map[string]func(nodes){
		"[90-99 to host1:6379]":           nil,
		"[90-94 to host1:6379]":           hand(0, 1, slot.Span(95, 99)),
		"[]":                              hand(0, 1, slot.Span(90, 99)),
		"[90-99 to host4:6379]":           func(n nodes) { n[1], n[4] = property.Replica(1, 4), property.Primary(4, n[1].Slots) },
		"nor host1:6379 owns slot 95":     hand(0, 2, slot.Of(95)),
		"would end with 89 slots, not 90": hand(0, 2, slot.Of(0)),
		"is for another cluster": func(n nodes) {
			for i := range n {
				n[i].ID = property.ID(10 + i)
			}
		},
	} {
		snap := property.Shards(arrange)
		p, err := Plan(saved.Saved(), snap)
		var moves []string
		for _, m := range p.Moves {
			moves = append(moves, fmt.Sprint(m.Slots, " to ", snap.Name(m.To)))
		}
		if got := fmt.Sprint(moves); (err == nil && got != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %s and %v, want %q", got, err, want)
		}
	}
}
