package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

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
		{name: "keys on a third node", want: "gather c>b 1; finish a>b 1", arrange: func(x, _, z *topology.Node) { x.Migrating, z.SlotKeys = marks{1: b}, keys{1: 1} }},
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
		moves(map[bool]string{false: "gather", true: "discard"}[g.Stale], g.Move)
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
		target := after.Owners()[0]
		for _, n := range snap.Nodes {
			sends := func(m plan.Move) bool { return m.From == n.ID && m.To == target }
			sent := slices.ContainsFunc(r.Finish, sends) || slices.ContainsFunc(r.Gather, func(g plan.Gathering) bool { return sends(g.Move) })
			unmarked := slices.ContainsFunc(r.Unmark, func(h plan.Holding) bool { return h.Node == n.ID })
			if n.SlotKeys[0] > 0 && n.ID != target && (!sent || unmarked) {
				t.Fatalf("%s leaves keys on %s", describe(r), n)
			}
		}
	})
}

func TestOnlyCertainLeftoversAreDiscarded(t *testing.T) {
	old := property.ID(3)
	moved := topology.Job{From: old, To: b, Slots: slot.Of(100), State: topology.JobDone}
	for _, test := range []struct {
		name    string
		arrange func(nonOwner, owner, source *topology.Node)
		want    string
	}{
		{"the source follows the node with the keys", func(_, _, _ *topology.Node) {}, "discard a>b 100"},
		{"the source is dead", func(_, _, source *topology.Node) {
			*source = *property.Primary(3, slot.Set{})
			source.Fault = &topology.Fault{}
		}, "discard a>b 100"},
		{"the node with the keys is importing", func(nonOwner, _, _ *topology.Node) {
			nonOwner.Importing, nonOwner.Calls["asking"] = map[slot.Slot]topology.NodeID{100: b}, topology.CallCount{Ran: 1}
		}, "finish b>a 100"},
		{"the source is in another shard", func(_, _, source *topology.Node) { source.Primary = c }, "gather a>b 100"},
		{"the node with the keys has been sent keys", func(nonOwner, _, _ *topology.Node) { nonOwner.Calls["asking"] = topology.CallCount{Ran: 1} }, "gather a>b 100"},
		{"the job failed", func(_, owner, _ *topology.Node) { owner.PastJobs[0].State = topology.JobFailed }, "gather a>b 100"},
		{"the owner has failed over", func(_, owner, _ *topology.Node) { owner.PastJobs[0].To = property.ID(4) }, "gather a>b 100"},
		{"the slot has moved again", func(_, owner, _ *topology.Node) {
			owner.PastJobs = []topology.Job{{From: b, To: a, Slots: moved.Slots, State: topology.JobDone}, moved}
		}, "gather a>b 100"},
		{"the slot is on its way back", func(_, owner, _ *topology.Node) { owner.Migrating = map[slot.Slot]topology.NodeID{100: a} }, "finish b>a 100"},
	} {
		nonOwner, owner, source := property.Primary(0, slot.Span(0, 99)), property.Primary(1, slot.Span(100, 199)), property.Replica(3, 0)
		nonOwner.SlotKeys, nonOwner.Calls, owner.PastJobs = map[slot.Slot]int64{100: 5}, topology.Calls{"ping": {Ran: 1}}, []topology.Job{moved}
		test.arrange(nonOwner, owner, source)
		snap := topology.NewSnapshot([]*topology.Node{nonOwner, owner, property.Primary(2, slot.Span(200, slot.Count-1)), source})
		if got := describe(plan.Repair(snap, slot.All(), plan.RepairOptions{Leftovers: plan.Leftovers(snap), Strays: plan.KeepStrays})); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
