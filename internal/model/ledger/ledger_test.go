package ledger

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

type nodes = []*topology.Node

// Slot 1 goes from node 0, whose replica is node 3, to node 1, whose replica is node 4.
const (
	moving, staying = slot.Slot(1), slot.Slot(2)
	held, storedAt  = 200, 500
)

func cluster(arrange func(nodes)) *topology.Snapshot {
	return property.Shards(func(n nodes) {
		for i := range n {
			n[i].RunID, n[i].Calls, n[i].Clock = fmt.Sprint("first ", i), topology.Calls{"info": {Ran: 1}}, 1000
			n[i].Replication = topology.Replication{IsPrimary: i < 3, LinkUp: i >= 3, Backlog: true, History: "old", Offset: 100, PreviousEnd: -1}
		}
		arrange(n)
	})
}

// promote replaces node i with its replica, which has the stream up to an offset.
func promote(n nodes, i int, upTo int64) {
	old, heir := n[i], n[i+3]
	heir.Flags, heir.Primary, heir.Slots, heir.SlotKeys, heir.Epoch = old.Flags, "", old.Slots, old.SlotKeys, 50
	heir.Replication = topology.Replication{IsPrimary: true, Backlog: true, History: "new", Previous: "old", PreviousEnd: upTo + 1}
	old.Fault, old.Slots, old.SlotKeys = &topology.Fault{}, slot.Set{}, nil
}

// follow has a replaced node go on as its heir's replica, without a full sync.
func follow(n nodes, i int) {
	n[i].Fault, n[i].Flags, n[i].Primary = nil, n[5].Flags, n[i+3].ID
	n[i].Replication = topology.Replication{LinkUp: true, History: "new", Previous: "old"}
}

func restart(n *topology.Node) { n.RunID, n.Replication.History = "second", "new" }

func ran(n *topology.Node, command string, calls, changes int64) {
	n.Calls[command] = topology.CallCount{Ran: calls, Took: time.Duration(changes) * time.Microsecond}
	n.Disk.Changes += changes
}

// move is a ledger whose slot has been sent.
type move struct {
	*Ledger
	start *topology.Snapshot
}

func newMove(atomic bool, witnesses ...Witness) move {
	start := cluster(func(n nodes) { n[0].SlotKeys = map[slot.Slot]int64{moving: held, staying: 70} })
	from, to := start.Node(property.ID(0)), start.Node(property.ID(1))
	l := New(start, nodes{from, to})
	l.Open(Opening{From: from.ID, To: to.ID, Source: continuity.Of(from), Slots: slot.Of(moving), Keys: from.SlotKeys, Atomic: atomic})
	l.Sent(Batch{Slot: moving, Witnesses: witnesses}, new(continuity.Of(from)), new(continuity.Of(to)))
	return move{l, start}
}

func (m move) finish() {
	after := continuity.Of(m.start.Node(property.ID(1)))
	after.Replication.Offset = storedAt
	m.Stored(slot.Of(moving), after)
	m.HandedOver(slot.Of(moving))
}

func (m move) primaryIn(snap *topology.Snapshot) PrimaryOf {
	return func(first topology.NodeID) *topology.Node {
		for _, was := range m.start.LiveShardOf(m.start.Node(first)) {
			if n := snap.Node(was.ID); n.Live() && n.IsPrimary() {
				return n
			}
		}
		return nil
	}
}

func (m move) verdict(snap *topology.Snapshot) Cause {
	if losses := m.Losses(snap, m.primaryIn(snap)); len(losses) > 0 {
		return losses[0].Cause
	}
	return ""
}

func afterTheMove(arrange func(nodes)) *topology.Snapshot {
	return cluster(func(n nodes) {
		n[0].Slots, n[0].SlotKeys = n[0].Slots.Minus(slot.Of(moving)), map[slot.Slot]int64{staying: 70}
		n[1].Slots, n[1].SlotKeys = n[1].Slots.Union(slot.Of(moving)), map[slot.Slot]int64{moving: held}
		arrange(n)
	})
}

func TestVerdicts(t *testing.T) {
	lack := func(n nodes, keys int64) { n[1].SlotKeys[moving] = held - keys }
	for _, test := range []struct {
		name    string
		arrange func(nodes)
		want    Cause
	}{
		{"every key arrives", func(nodes) {}, ""},
		{"a key vanishes", func(n nodes) { lack(n, 1) }, Short},
		{"a key vanishes under a client that only adds", func(n nodes) { lack(n, 1); ran(n[1], "set", 9, 9) }, Short},
		{"a key vanishes under a reader", func(n nodes) { lack(n, 1); ran(n[1], "zrevrange", 9, 0) }, Short},
		{"a key vanishes under XACK", func(n nodes) { lack(n, 1); ran(n[1], "xack", 9, 9) }, Short},
		{"one DEL removes them all", func(n nodes) { lack(n, held); ran(n[0], "del", 1, held) }, ""},
		{"one DEL removes one, and two are missing", func(n nodes) { lack(n, 2); ran(n[0], "del", 1, 1) }, Short},
		{"a key expires", func(n nodes) { lack(n, 1); n[1].Expired = 1 }, ""},
		{"more vanish than expire", func(n nodes) { lack(n, 10); n[1].Expired = 1 }, Short},
		{"the target is flushed", func(n nodes) { lack(n, held); ran(n[0], "del", 1, 1); ran(n[1], "flushall", 1, held) }, Short},
		{"a successor has the offset", func(n nodes) { promote(n, 1, storedAt); ran(n[4], "set", 1, 1) }, ""},
		{"a successor is behind, and writes hide that", func(n nodes) { promote(n, 1, storedAt-1); ran(n[4], "set", 1, 1) }, Unproven},
		{"a successor that its former primary follows without a full sync", func(n nodes) {
			promote(n, 1, storedAt-1)
			ran(n[4], "set", 1, 1)
			follow(n, 1)
		}, ""},
		{"a restart with every key and no writer", func(n nodes) { restart(n[1]) }, ""},
		{"a restart with fewer", func(n nodes) { restart(n[1]); lack(n, 1) }, Unproven},
		{"the slot is taken back", func(n nodes) { n[1].Slots, n[1].SlotKeys = n[1].Slots.Minus(slot.Of(moving)), nil }, TakenBack},
		{"the shard is silent", func(n nodes) { n[1].Fault = &topology.Fault{} }, Silent},
		{"the source comes back without its other keys", func(n nodes) { restart(n[0]); n[0].SlotKeys = nil }, Reverted},
		{"the source restarts, and clients have deleted a few", func(n nodes) {
			restart(n[0])
			n[0].SlotKeys[staying] = 60
			ran(n[0], "del", 10, 10)
		}, ""},
		{"the source fails over and back, and has fewer", func(n nodes) {
			n[0].Replication.History, n[0].Replication.Previous, n[0].Replication.PreviousEnd = "third", "second", 900
			n[0].SlotKeys[staying] = 60
		}, ""},
		{"the same with a full sync", func(n nodes) {
			n[0].Replication.History, n[0].Replication.Previous, n[0].Replication.PreviousEnd = "third", "second", 900
			n[0].SlotKeys[staying], n[3].Replication.FullSyncs = 60, 1
		}, Reverted},
	} {
		m, end := newMove(false), afterTheMove(test.arrange)
		m.finish()
		m.Follow(end, m.primaryIn(end))
		if got := m.verdict(end); got != test.want {
			t.Errorf("%s: got cause %q, want %q", test.name, got, test.want)
		}
	}
}

func TestWitnessesVouchForASuccessor(t *testing.T) {
	// Each letter is a key, in the order of sending: on the target, on the source, or nowhere.
	for _, test := range []struct {
		steps               string
		restarted, removing bool
		want                bool
	}{
		{"tttt tttt", false, false, true},
		{"", true, true, false},
		{"tttt ssss", false, false, true},
		{"tttt ssnss", false, true, true},
		{"tttt nssss", false, true, false},
		{"tttt snnn", false, true, false},
		{"tttt ttnt", false, false, false},
		{"tntt ttnt", false, true, true},
		{"tttt tttt nnnn", true, true, false},
		{"tttt tttt n", false, true, false},
		{"tttt tttt n", true, true, true},
		{"nnnn nnnn nnnt", true, true, false},
		{"tttttttt tttttttt nnntnnntnnnt", false, true, false},
		{"tttttttt tnttntttnnt", false, true, true},
	} {
		q, found := &Question{restarted: test.restarted}, map[string]Sighting{}
		for letters := range strings.FieldsSeq(test.steps) {
			var s step
			for _, letter := range letters {
				name := fmt.Sprint(len(found))
				s.witnesses = append(s.witnesses, Witness{Name: name})
				found[name] = map[rune]Sighting{'t': OnTarget, 's': OnSource, 'n': Nowhere}[letter]
			}
			q.Trail = q.With(Place{s.from, s.db}, s.witnesses)
		}
		if got := q.isVouchedFor(found, test.removing); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestARestartUnderWritesIsAsGoodAsItsWitnesses(t *testing.T) {
	for sighting, want := range map[Sighting]Cause{OnTarget: "", Nowhere: Unproven} {
		m := newMove(false, Witness{Name: "lasting"}, Witness{Name: "expired", Expires: time.Now()})
		m.finish()
		end := afterTheMove(func(n nodes) { restart(n[1]); ran(n[1], "set", 1, 1) })
		m.Follow(end, m.primaryIn(end))
		q := m.Questions()[0]
		if names := fmt.Sprint(q.Witnesses(time.Now())[Place{From: property.ID(0)}]); names != "[lasting]" {
			t.Errorf("it looks for %s", names)
		}
		m.Answer(q, map[string]Sighting{"lasting": sighting}, continuity.Of(end.Node(property.ID(1))))
		if got := m.verdict(end); got != want {
			t.Errorf("got cause %q, want %q", got, want)
		}
	}
}

// ctl may never have seen the job end, so only the snapshot can tell.
func TestAJobIsOutdatedOnlyIfItsSourceWasReplacedFirst(t *testing.T) {
	for _, test := range []struct {
		name     string
		claim    topology.Epoch
		servedBy int
		writes   int64
		want     Cause
	}{
		{"the election came first", 51, 0, 1, Outdated},
		{"the claim came first", 49, 0, 1, ""},
		{"the heir served the job", 51, 3, 1, ""},
		{"nobody wrote", 51, 0, 0, ""},
	} {
		m := newMove(true)
		end := afterTheMove(func(n nodes) {
			promote(n, 0, storedAt)
			ran(n[3], "set", test.writes, test.writes)
			n[1].Epoch = test.claim
			n[1].PastJobs = []topology.Job{{From: n[test.servedBy].ID, Slots: slot.Of(moving), State: topology.JobDone}}
		})
		m.Follow(end, m.primaryIn(end))
		if got := m.verdict(end); got != test.want {
			t.Errorf("%s: got cause %q, want %q", test.name, got, test.want)
		}
	}
}

func TestKeysThatComeBackToASourceAreHarmOnlyUnderWrites(t *testing.T) {
	for writes, want := range []Cause{"", Resurfaced} {
		m := newMove(false)
		during := cluster(func(n nodes) {
			restart(n[0])
			n[0].SlotKeys = map[slot.Slot]int64{moving: held, staying: 70}
			n[1].SlotKeys, n[1].Importing = map[slot.Slot]int64{moving: held}, map[slot.Slot]topology.NodeID{moving: n[0].ID}
			ran(n[1], "del", int64(writes), int64(writes))
		})
		m.Follow(during, m.primaryIn(during))
		if got := m.verdict(during); got != want {
			t.Errorf("with %d writes: got cause %q, want %q", writes, got, want)
		}
	}
}

func TestAnUnansweredBatchThatSentNothingIsNoLoss(t *testing.T) {
	m := newMove(false)
	for _, importing := range []topology.NodeID{property.ID(0), ""} {
		snap := cluster(func(n nodes) { n[1].Importing = map[slot.Slot]topology.NodeID{moving: importing} })
		m.Follow(snap, snap.Node)
	}
	if doubt := m.InDoubt(); !doubt.Empty() {
		t.Errorf("%s is in doubt", doubt.Phrase())
	}
}

func TestWitnessesDoNotVouchForASlotThatIsMostlyGone(t *testing.T) {
	for left, want := range map[int64]Cause{held - 5: "", 5: Unproven} {
		m := newMove(true, Witness{Name: "hot"})
		snap := afterTheMove(func(n nodes) {
			n[1].SlotKeys[moving] = left
			restart(n[1])
			ran(n[1], "del", 1000, 1000)
		})
		m.Follow(snap, m.primaryIn(snap))
		for _, q := range m.Questions() {
			m.Answer(q, map[string]Sighting{"hot": OnTarget}, continuity.Of(snap.Node(property.ID(1))))
		}
		if got := m.verdict(snap); got != want {
			t.Errorf("with %d keys left: got %q, want %q", left, got, want)
		}
	}
}
