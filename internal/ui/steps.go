package ui

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ctl/ctl/internal/placement"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// Steps lists changes to membership and roles.
func (u *UI) Steps(snap *topology.Snapshot, steps []plan.Step) {
	u.Idle()
	for _, s := range steps {
		u.bullet(describeStep(snap, s))
	}
}

// RecordSteps puts steps in the JSON document.
func (u *UI) RecordSteps(steps []plan.Step) {
	u.Record(struct {
		Steps []plan.Step `json:"steps"`
	}{append([]plan.Step{}, steps...)})
}

func (u *UI) bullet(what string) { u.paragraph(&u.out, plain, "- ", what) }

func describeStep(snap *topology.Snapshot, s plan.Step) string {
	n, peer := snap.Name(s.Node), snap.Name(s.Peer)
	switch s.Action {
	case plan.CopyLibraries:
		return fmt.Sprintf("copy the function libraries of %s to %s", peer, n)
	case plan.Release:
		return fmt.Sprintf("have %s give up its claim on %s to %s", n, s.Slots.Phrase(), peer)
	case plan.Join:
		return fmt.Sprintf("introduce %s and the other members to each other", n)
	case plan.Replicate:
		return fmt.Sprintf("make %s a replica of %s", n, peer)
	case plan.Failover:
		return fmt.Sprintf("promote %s, and make %s its replica", n, peer)
	case plan.Takeover:
		return fmt.Sprintf("promote %s without an election, losing any writes that it did not get from %s", n, peer)
	case plan.Assert:
		return fmt.Sprintf("make every node agree that %s owns %s", n, s.Slots.Phrase())
	case plan.CancelJobs:
		return fmt.Sprintf("cancel the atomic migration of %s on %s", s.Slots.Phrase(), n)
	case plan.Remove:
		if node := snap.Node(s.Node); node != nil && node.Live() {
			return fmt.Sprintf("reset %s (%s), and have every member forget it", n, s.Node.Short())
		}
		return fmt.Sprintf("have every member forget %s (%s)", n, s.Node.Short())
	}
	return fmt.Sprintf("give %s to %s", s.Slots.Phrase(), n)
}

// Repair is one part of a repair, as JSON has it.
type Repair struct {
	Action string          `json:"action"`
	From   topology.NodeID `json:"from,omitempty"`
	To     topology.NodeID `json:"to,omitempty"`
	Slots  slot.Set        `json:"slots"`
}

// Repairs lists what will be done to slots, and returns the same for the JSON document.
func (u *UI) Repairs(snap *topology.Snapshot, r plan.Repairs) (listed []Repair) {
	list := func(repair Repair, format string, args ...any) {
		listed = append(listed, repair)
		u.bullet(fmt.Sprintf(format, args...))
	}
	for _, m := range r.Disown {
		list(Repair{"disown", m.From, m.To, m.Slots}, "have %s give up its claim on %s to %s", snap.Name(m.From), m.Slots.Phrase(), snap.Name(m.To))
	}
	for _, h := range r.Adopt {
		loss := ""
		if dead := snap.OwnerOf(h.Slots.List()[0]); dead != nil {
			loss = fmt.Sprintf(", LOSING the keys that %s has in them", dead)
		}
		list(Repair{"adopt", "", h.Node, h.Slots}, "give %s to %s%s", h.Slots.Phrase(), snap.Name(h.Node), loss)
	}
	for _, h := range r.Unmark {
		list(Repair{"unmark", h.Node, "", h.Slots}, "clear the marks on %s at %s, where no key depends on them", h.Slots.Phrase(), snap.Name(h.Node))
	}
	for _, g := range r.Gather {
		list(Repair{"gather", g.From, g.To, g.Slots}, "send %s of %s from %s home to %s",
			text.Count(snap.Node(g.From).KeysIn(g.Slots), "key"), g.Slots.Phrase(), snap.Name(g.From), snap.Name(g.To))
	}
	for _, m := range r.Finish {
		list(Repair{"finish", m.From, m.To, m.Slots}, "finish moving %s from %s to %s, with %s to go",
			m.Slots.Phrase(), snap.Name(m.From), snap.Name(m.To), text.Count(snap.Node(m.From).KeysIn(m.Slots), "key"))
	}
	return listed
}

// Formation shows the shards of a cluster to be.
func (u *UI) Formation(shards []placement.Shard, layout plan.Layout) {
	type entry struct {
		ID        topology.NodeID `json:"id"`
		Addr      topology.Addr   `json:"addr"`
		Zone      string          `json:"zone,omitempty"`
		ReplicaOf topology.NodeID `json:"replica_of,omitempty"`
		Slots     slot.Set        `json:"slots"`
		Before    int             `json:"slots_before"`
		After     int             `json:"slots_after"`
	}
	var entries []entry
	t := table{{"NODE", "ID", "ZONE", "ROLE", ">COUNT", "SLOTS"}}
	for _, shard := range shards {
		p, slots := shard.Primary, layout[shard.Primary.ID]
		t.add(p.String(), p.ID.Short(), p.Zone, "primary", strconv.Itoa(slots.Len()), ranges(slots))
		entries = append(entries, entry{p.ID, p.Addr, p.Zone, "", slots, p.Slots.Len(), slots.Len()})
		for _, r := range shard.Replicas {
			t.add(r.String(), r.ID.Short(), r.Zone, "replica", "", "of "+p.String())
			entries = append(entries, entry{ID: r.ID, Addr: r.Addr, Zone: r.Zone, ReplicaOf: p.ID})
		}
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.Zone != "" }) {
		t.drop("ZONE")
	}
	u.Record(struct {
		Nodes []entry `json:"nodes"`
	}{entries})
	u.table(t, "ID")
}
