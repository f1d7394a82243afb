package plan_test

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestStraysThatMayBeStaleAreNotGuessedAbout(t *testing.T) {
	type node = *topology.Node
	moved := topology.Calls{"restore-asking": {Ran: 5}, "cluster|setslot": {Ran: 1}}
	for _, test := range []struct {
		name    string
		arrange func(nonOwner, owner node)
		policy  plan.StrayPolicy
		want    string // "" if fix has to ask
	}{
		{name: "restarted from a snapshot", arrange: func(_, _ node) {}},
		{name: "and kept", arrange: func(_, _ node) {}, policy: plan.KeepStrays, want: "gather a>b 100"},
		{name: "and discarded", arrange: func(_, _ node) {}, policy: plan.DiscardStrays, want: "discard a>b 100"},
		{name: "and unmarked by hand", arrange: func(nonOwner, _ node) { nonOwner.Importing = nil }},
		{name: "and a target since", arrange: func(nonOwner, _ node) { nonOwner.Calls = moved }},
		{name: "on 6.2, with fewer arrivals than keys", arrange: func(nonOwner, _ node) {
			nonOwner.Server.Version, nonOwner.Disk.LoadedKeys, nonOwner.Calls = "6.2.6", -1, topology.Calls{"asking": {Ran: 1}}
		}},
		{name: "inherited by a replica that never imported", arrange: func(nonOwner, _ node) {
			nonOwner.Importing, nonOwner.Calls = nil, topology.Calls{"restore-asking": {Ran: 900}}
		}},
		{name: "inherited through a full sync by a former target", arrange: func(nonOwner, _ node) {
			nonOwner.Importing, nonOwner.Calls, nonOwner.Replication.PreviousEnd = nil, moved, 900
		}},
		{name: "with no owner", arrange: func(_, owner node) { owner.Slots = slot.Span(101, 199) }},
		{name: "where the owner sends clients", want: "finish b>a 100", arrange: func(nonOwner, owner node) {
			owner.Migrating = map[slot.Slot]topology.NodeID{100: nonOwner.ID}
		}},
		{name: "on a target that has loaded nothing", want: "finish b>a 100", arrange: func(nonOwner, _ node) {
			nonOwner.Calls, nonOwner.Disk.LoadedKeys = moved, 0
		}},
	} {
		nonOwner, owner := property.Primary(0, slot.Span(0, 99)), property.Primary(1, slot.Span(100, 199))
		nonOwner.Server, nonOwner.Disk.LoadedKeys, nonOwner.Calls = topology.Server{Flavor: topology.Redis, Version: "7.4.7"}, 50, topology.Calls{"ping": {Ran: 1}}
		nonOwner.SlotKeys, nonOwner.Importing = map[slot.Slot]int64{100: 5}, map[slot.Slot]topology.NodeID{100: owner.ID}
		test.arrange(nonOwner, owner)
		snap := topology.NewSnapshot([]node{nonOwner, owner, property.Primary(2, slot.Span(200, slot.Count-1))})
		repairs := plan.Repair(snap, slot.All(), plan.RepairOptions{Strays: test.policy})
		if got := describe(repairs); got != test.want || (len(repairs.Undecided) > 0) != (test.want == "") {
			t.Errorf("%s: got %q and undecided %v, want %q", test.name, got, repairs.Undecided, test.want)
		}
	}
}
