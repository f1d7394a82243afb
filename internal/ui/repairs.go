package ui

import (
	"fmt"

	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

type repairAction string

// The actions, whose values are their names in JSON.
const (
	disown  repairAction = "disown"
	adopt   repairAction = "adopt"
	unmark  repairAction = "unmark"
	discard repairAction = "discard"
	gather  repairAction = "gather"
	finish  repairAction = "finish"
)

// repairJSON is one part of a repair, as JSON has it.
type repairJSON struct {
	Action repairAction    `json:"action"`
	From   topology.NodeID `json:"from,omitempty"`
	To     topology.NodeID `json:"to,omitempty"`
	Slots  slot.Set        `json:"slots"`
}

// listRepairs gives each repair as data, and as a line under its action.
func listRepairs(snap *topology.Snapshot, r plan.Repairs) (listed []repairJSON, lines map[repairAction][]string) {
	lines = map[repairAction][]string{}
	list := func(repair repairJSON, format string, args ...any) {
		listed = append(listed, repair)
		lines[repair.Action] = append(lines[repair.Action], fmt.Sprintf(format, args...))
	}
	for _, m := range r.Disown {
		list(repairJSON{disown, m.From, m.To, m.Slots}, "have %s give up its claim on %s to %s", snap.Name(m.From), m.Slots.Phrase(), snap.Name(m.To))
	}
	for _, h := range r.Adopt {
		loss := ""
		if dead := snap.OwnerOf(h.Slots.List()[0]); dead != nil {
			loss = fmt.Sprintf(", LOSING the keys that %s has in them", dead)
		}
		list(repairJSON{adopt, "", h.Node, h.Slots}, "give %s to %s%s", h.Slots.Phrase(), snap.Name(h.Node), loss)
	}
	for _, h := range r.Unmark {
		list(repairJSON{unmark, h.Node, "", h.Slots}, "clear the migrating or importing state of %s on %s, which no key depends on", h.Slots.Phrase(), snap.Name(h.Node))
	}
	for _, g := range r.Gather {
		action, format := gather, "move %s of %s from %s to the owner, %s"
		if g.Stale {
			action, format = discard, "save to a file and delete %s of %s that %s still has after their move to %s"
		}
		list(repairJSON{action, g.From, g.To, g.Slots}, format, text.Count(snap.Node(g.From).KeysIn(g.Slots), "key"), g.Slots.Phrase(), snap.Name(g.From), snap.Name(g.To))
	}
	for _, m := range r.Finish {
		list(repairJSON{finish, m.From, m.To, m.Slots}, "finish moving %s from %s to %s, with %s to go",
			m.Slots.Phrase(), snap.Name(m.From), snap.Name(m.To), text.Count(snap.Node(m.From).KeysIn(m.Slots), "key"))
	}
	return listed, lines
}

func (u *UI) repairs(r *fix.Repair) {
	_, lines := listRepairs(r.Plan.Snapshot, r.Repairs)
	for _, action := range []repairAction{disown, adopt, unmark, discard, gather, finish} {
		shown, rest := lines[action], []string(nil)
		if action != adopt && action != discard { // what may drop keys is always shown in full
			shown, rest = firstFew(shown, 10)
		}
		for _, line := range shown {
			u.bullet(line)
		}
		if len(rest) > 0 {
			u.Line("  and %d more like these; --json lists them all", len(rest))
		}
	}
	u.planNote(r.Plan.Eviction.Note())
	for _, o := range r.Undone {
		u.Say("The move of %s is undone, because %s.", o.Slots.Phrase(), o.Err)
	}
	if len(r.Undone) > 0 && len(r.Repairs.Gather) > 0 {
		u.Say("Keys on their way back read as missing, and a write to one replaces it.")
	}
}

func (u *UI) hiddenKeys(snap *topology.Snapshot) {
	for _, n := range snap.Nodes {
		if n.Hidden > 0 {
			u.Say("%s also hides %s. Finding their slots takes a write, so a real run does that and deals with them.", n, text.Count(n.Hidden, "stranded key"))
		}
	}
}

func (u *UI) fixVerdict(v *fix.Verdict) {
	if u.IsRedisCLI() {
		u.RedisCLICheck(v.Check.Snapshot, v.Check.Findings)
		return
	}
	if !v.Changed && v.Check.Status != health.Error {
		u.Say("Nothing to fix.")
	}
	u.findings(v.Check.Snapshot, v.Check.Findings)
	if v.Succeeded() && v.Check.Status == health.Error {
		u.Done("every slot has a working primary. ctl check reports an error until each former primary is started again or removed.")
		return
	}
	u.write(&u.out, u.layOutVerdict(v.Check))
}
