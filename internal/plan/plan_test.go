package plan_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/property"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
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

func TestRepair(t *testing.T) {
	type marks = map[slot.Slot]topology.NodeID
	type keys = map[slot.Slot]int64
	dead := &topology.Fault{}
	for _, test := range []struct {
		name    string
		arrange func(a, b, c *topology.Node)
		options plan.RepairOptions
		want    string
	}{
		{name: "healthy", arrange: func(a, _, _ *topology.Node) { a.SlotKeys = keys{1: 5} }},
		{name: "half-moved", want: "finish a>b 1", arrange: func(x, y, _ *topology.Node) { x.Migrating, y.Importing = marks{1: b}, marks{1: a} }},
		{name: "only the target marked, and empty", want: "unmark b 1", arrange: func(_, y, _ *topology.Node) { y.Importing = marks{1: a} }},
		{name: "the source has lost its mark", want: "finish a>b 1", arrange: func(_, y, _ *topology.Node) { y.Importing, y.SlotKeys = marks{1: a}, keys{1: 1} }},
		{name: "stranded", want: "gather b>a 1", arrange: func(_, y, _ *topology.Node) { y.SlotKeys = keys{1: 1} }},
		{name: "a third holder", want: "gather c>b 1; finish a>b 1", arrange: func(x, _, z *topology.Node) { x.Migrating, z.SlotKeys = marks{1: b}, keys{1: 1} }},
		{
			name: "backwards", want: "gather b>a 1", options: plan.RepairOptions{Backwards: slot.Of(1)},
			arrange: func(x, y, _ *topology.Node) {
				x.Migrating, y.Importing, y.SlotKeys = marks{1: b}, marks{1: a}, keys{1: 1}
			},
		},
		{
			name: "two owners", want: "disown a>b 1; gather a>b 1",
			arrange: func(x, y, _ *topology.Node) { x.SlotKeys, y.Slots = keys{1: 3}, y.Slots.Union(slot.Of(1)) },
		},
		{
			name: "a replaced primary that has not heard", want: "blocked a 0-99",
			arrange: func(x, y, _ *topology.Node) { x.SlotKeys, y.Slots = keys{1: 3}, slot.Span(0, 199) },
		},
		{
			name: "uncovered, with keys on two nodes", want: "adopt c 0; gather b>c 0",
			arrange: func(x, y, z *topology.Node) {
				x.Slots, y.SlotKeys, z.SlotKeys = slot.Span(1, 99), keys{0: 1}, keys{0: 2}
			},
		},
		{name: "uncovered and empty", want: "adopt b 199", arrange: func(_, y, _ *topology.Node) { y.Slots = slot.Span(100, 198) }},
		{name: "a dead owner", want: "blocked c 200-16383", arrange: func(_, _, z *topology.Node) { z.Fault = dead }},
		{
			name: "a dead owner, given up", want: "adopt a 8292-16383; adopt b 200-8291", options: plan.RepairOptions{Abandoned: []topology.NodeID{c}},
			arrange: func(_, _, z *topology.Node) { z.Fault = dead },
		},
		{
			name: "a dead target with no slots", want: "blocked b 1",
			arrange: func(x, y, _ *topology.Node) {
				x.Migrating, x.Slots, y.Slots, y.Fault = marks{1: b}, slot.Span(0, 199), slot.Set{}, dead
			},
		},
	} {
		snap := property.Snapshot(slot.Span(0, 99), slot.Span(100, 199), slot.Span(200, slot.Count-1))
		test.arrange(snap.Node(a), snap.Node(b), snap.Node(c))
		if got := describe(plan.Repair(snap, slot.All(), test.options)); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func describe(r plan.Repairs) string {
	var parts []string
	holdings := func(verb string, holdings []plan.Holding) {
		for _, h := range holdings {
			parts = append(parts, fmt.Sprint(verb, " ", h.Node, " ", h.Slots))
		}
	}
	moves := func(verb string, moves ...plan.Move) {
		for _, m := range moves {
			parts = append(parts, fmt.Sprint(verb, " ", m.From, ">", m.To, " ", m.Slots))
		}
	}
	moves("disown", r.Disown...)
	holdings("adopt", r.Adopt)
	holdings("unmark", r.Unmark)
	for _, g := range r.Gather {
		moves("gather", g.Move)
	}
	moves("finish", r.Finish...)
	holdings("blocked", r.Blocked)
	return strings.NewReplacer(string(a), "a", string(b), "b", string(c), "c").Replace(strings.Join(parts, "; "))
}

func TestRepairLeavesOneOwnerWithEveryKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap := property.Snapshot(slot.Span(1, 99), slot.Span(100, 199), slot.Span(200, 299), slot.Span(300, slot.Count-1))
		peer := rapid.SampledFrom([]topology.NodeID{"", "", "", a, b, c})
		for _, n := range snap.Nodes {
			if rapid.IntRange(0, 2).Draw(t, "claims") == 0 {
				n.Slots = n.Slots.Union(slot.Of(0))
			}
			if id := peer.Draw(t, "migrating"); id != "" && id != n.ID {
				n.Migrating = map[slot.Slot]topology.NodeID{0: id}
			}
			if id := peer.Draw(t, "importing"); id != "" && id != n.ID {
				n.Importing = map[slot.Slot]topology.NodeID{0: id}
			}
			if keys := rapid.Int64Range(0, 2).Draw(t, "keys"); keys > 0 {
				n.SlotKeys = map[slot.Slot]int64{0: keys}
			}
		}
		r := plan.Repair(snap, slot.All(), plan.RepairOptions{})
		after := r.After(snap)
		if _, err := plan.Towards(snap, after, r.Slots()); err != nil || after.RequireCoverage(slot.All()) != nil {
			t.Fatalf("%s: %v", describe(r), err)
		}
		home := after.Owners()[0]
		for _, n := range snap.Nodes {
			sends := func(m plan.Move) bool { return m.From == n.ID && m.To == home }
			sent := slices.ContainsFunc(r.Finish, sends) || slices.ContainsFunc(r.Gather, func(g plan.Gathering) bool { return sends(g.Move) })
			unmarked := slices.ContainsFunc(r.Unmark, func(h plan.Holding) bool { return h.Node == n.ID })
			if n.SlotKeys[0] > 0 && n.ID != home && (!sent || unmarked) {
				t.Fatalf("%s leaves keys on %s", describe(r), n)
			}
		}
	})
}

func TestParseSaved(t *testing.T) {
	fixture, err := os.ReadFile("testdata/plan-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	if saved, err := plan.ParseSaved(string(fixture)); err != nil || saved.Moves[0].Slots.String() != "0-9,100" || saved.Nodes[2].Addr.Host != "::1" {
		t.Fatalf("got %+v and %v", saved, err)
	}
	for _, damage := range [][3]string{
		{`"version": 1`, `"version": 2`, "version 2"},
		{`"version": 1,`, ``, "no version"},
		{`"0-9,100"`, `"0-9,100-101"`, "count 11"},
		{`"0-9,100"`, `"9-0,100"`, "backwards"},
		{`"10923-10932"`, `"0-9"`, "repeats"},
		{`5483`, `5484`, "do not take"},
		{`"moves"`, `"mvoes"`, "lacks"},
		{`"to": "b`, `"to": "e`, "not between"},
		{"]\n}", "", "not a plan"},
	} {
		if _, err := plan.ParseSaved(strings.Replace(string(fixture), damage[0], damage[1], 1)); err == nil || !strings.Contains(err.Error(), damage[2]) {
			t.Errorf("%s as %s: got %v, want %q", damage[0], damage[1], err, damage[2])
		}
	}
}

func FuzzParseSaved(f *testing.F) {
	fixture, _ := os.ReadFile("testdata/plan-v1.json")
	f.Add(string(fixture))
	f.Fuzz(func(t *testing.T, input string) {
		if saved, err := plan.ParseSaved(input); err == nil {
			encoded, _ := json.Marshal(saved)
			if again, err := plan.ParseSaved(string(encoded)); err != nil || len(again.Moves) != len(saved.Moves) {
				t.Fatalf("%s does not read back: %v", encoded, err)
			}
		}
	})
}
