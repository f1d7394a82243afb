package ledger

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestVerdicts(t *testing.T) {
	type nodes = []*topology.Node
	const moving, held, storedAt = slot.Slot(1), 20, 500
	// Slot 1 goes from node 0 to node 1, whose replica is node 4.
	cluster := func(arrange func(nodes)) *topology.Snapshot {
		return property.Shards(func(n nodes) {
			for i := range n {
				n[i].RunID, n[i].Calls = "first", topology.Calls{"info": {Ran: 1}}
				n[i].Replication = topology.Replication{IsPrimary: i < 3, LinkUp: true, Backlog: true, History: "old", Offset: 100, PreviousEnd: -1}
			}
			arrange(n)
		})
	}
	promote := func(n nodes, upTo int64) {
		n[4].Flags, n[4].Slots, n[4].SlotKeys = n[1].Flags, n[1].Slots, n[1].SlotKeys
		n[4].Replication = topology.Replication{IsPrimary: true, Backlog: true, History: "new", Previous: "old", PreviousEnd: upTo + 1}
		n[1].Fault, n[1].Slots = &topology.Fault{}, slot.Set{}
	}
	restart := func(n *topology.Node) { n.RunID, n.Replication.History = "second", "new" }
	ran := func(n *topology.Node, command string) { n.Calls[command] = topology.CallCount{Ran: 1} }
	for _, test := range []struct {
		name    string
		arrange func(nodes)
		want    Cause
	}{
		{"every key arrives", func(nodes) {}, ""},
		{"keys vanish", func(n nodes) { n[1].SlotKeys[moving] = 19 }, Short},
		{"keys vanish under a client that only adds", func(n nodes) { n[1].SlotKeys[moving] = 19; ran(n[1], "set") }, Short},
		{"keys vanish under a reader", func(n nodes) { n[1].SlotKeys[moving] = 19; ran(n[1], "zrevrange") }, Short},
		{"a client deletes", func(n nodes) { n[1].SlotKeys[moving] = 0; ran(n[0], "del") }, ""},
		{"a key expires", func(n nodes) { n[1].SlotKeys[moving], n[1].Expired = 19, 1 }, ""},
		{"more vanish than expire", func(n nodes) { n[1].SlotKeys[moving], n[1].Expired = 10, 1 }, Short},
		{"the target is flushed", func(n nodes) { n[1].SlotKeys[moving] = 0; ran(n[0], "del"); ran(n[1], "flushall") }, Short},
		{"a successor has the offset", func(n nodes) { promote(n, storedAt); ran(n[4], "set") }, ""},
		{"a successor is behind, and writes hide that", func(n nodes) { promote(n, storedAt-1); ran(n[4], "set") }, Unproven},
		{"a successor that its former primary follows without a full sync", func(n nodes) {
			promote(n, storedAt-1)
			ran(n[4], "set")
			n[1].Fault, n[1].Flags, n[1].SlotKeys = nil, n[3].Flags, nil
			n[1].Replication = topology.Replication{LinkUp: true, History: "new", Previous: "old"}
		}, ""},
		{"a restart with every key and no writer", func(n nodes) { restart(n[1]) }, ""},
		{"a restart with fewer", func(n nodes) { restart(n[1]); n[1].SlotKeys[moving] = 19 }, Unproven},
		{"the slot is taken back", func(n nodes) { n[1].Slots, n[1].SlotKeys = n[1].Slots.Minus(slot.Of(moving)), nil }, TakenBack},
		{"the shard is silent", func(n nodes) { n[1].Fault = &topology.Fault{} }, Silent},
		{"the source comes back without its other keys", func(n nodes) { restart(n[0]); n[0].SlotKeys = nil }, Reverted},
	} {
		start := cluster(func(n nodes) { n[0].SlotKeys = map[slot.Slot]int64{moving: held, 2: 7} })
		from, to, slots := start.Node(property.ID(0)), start.Node(property.ID(1)), slot.Of(moving)
		l := New(start, nodes{from, to})
		l.Open(Opening{From: from.ID, To: to.ID, Slots: slots, Keys: from.SlotKeys})
		l.Sending(slots, to.ID, to.Vitals)
		after := to.Vitals
		after.Replication.Offset = storedAt
		l.Stored(slots, to.ID, after)
		l.HandedOver(slots)

		end := cluster(func(n nodes) {
			n[0].Slots, n[0].SlotKeys = n[0].Slots.Minus(slots), map[slot.Slot]int64{2: 7}
			n[1].Slots, n[1].SlotKeys = n[1].Slots.Union(slots), map[slot.Slot]int64{moving: held}
			test.arrange(n)
		})
		primaryOf := func(first topology.NodeID) *topology.Node {
			for _, was := range start.LiveShardOf(start.Node(first)) {
				if n := end.Node(was.ID); n.Live() && n.IsPrimary() {
					return n
				}
			}
			return nil
		}
		l.Follow(end, primaryOf)
		losses := l.Losses(end, primaryOf)
		if (len(losses) == 0) != (test.want == "") || (len(losses) > 0 && losses[0].Cause != test.want) {
			t.Errorf("%s: got %v, want cause %q", test.name, losses, test.want)
		}
	}
}

func TestAnUnansweredBatchThatSentNothingIsNoLoss(t *testing.T) {
	slots := slot.Of(1)
	cluster := func(importing bool) *topology.Snapshot {
		return property.Shards(func(n []*topology.Node) {
			n[0].SlotKeys, n[1].Replication.IsPrimary = map[slot.Slot]int64{1: 20}, true
			if n[0].Replication.IsPrimary = true; importing {
				n[1].Importing = map[slot.Slot]topology.NodeID{1: n[0].ID}
			}
		})
	}
	start := cluster(false)
	from, to := start.Node(property.ID(0)), start.Node(property.ID(1))
	l := New(start, []*topology.Node{from, to})
	l.Open(Opening{From: from.ID, To: to.ID, Slots: slots, Keys: from.SlotKeys})
	l.Sending(slots, to.ID, to.Vitals)
	for _, snap := range []*topology.Snapshot{cluster(true), cluster(false)} {
		l.Follow(snap, snap.Node)
	}
	if doubt := l.InDoubt(); !doubt.Empty() {
		t.Errorf("%s is in doubt", doubt.Phrase())
	}
}
