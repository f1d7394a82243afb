package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/rebalance"
)

// movePlan shows each primary before and after, and the moves between them.
func (u *UI) movePlan(p *migrate.Prepared, load *plan.Load) {
	u.shares(p.Nodes, load)
	if len(p.Moves) > 0 {
		u.moves(p)
	}
	if load != nil && load.Estimated {
		u.Say("Memory is estimated by measuring keys.")
	}
	if !p.Repair.Empty() {
		u.Say("First, finish %s, which an earlier run left half-moved.", p.Repair.Phrase())
	}
	for _, o := range p.Oversized {
		u.Say("Slot %d stays, because %s.", o.Slot, o)
	}
	for _, note := range p.Notes {
		u.planNote(note)
	}
	u.planNote(p.Eviction.Note())
}

func (u *UI) planNote(note string) {
	if note != "" {
		u.paragraph(&u.out, yellow, "Note: ", note+".")
	}
}

// unverified says what the counts leave open.
func (u *UI) unverified(keys int64) {
	if keys > 0 {
		u.Say("The counts are short by %s. Deletion, expiry and eviction can account for that many, but ctl cannot tell which keys they removed.",
			text.Count(keys, "key"))
	}
}

// evicted counts what clients' own writes caused too, since a server does not tell the two apart.
func (u *UI) evicted(keys int64, expected guard.Eviction) {
	if keys > 0 || expected.Keys > 0 {
		u.Say("The nodes that took keys evicted %s meanwhile.", text.Count(keys, "key"))
	}
}

func (u *UI) shares(shares []plan.Share, load *plan.Load) {
	t := table{{"PRIMARY", "ID", ">SLOTS", ">AFTER", ">CHANGE", ">RANGES"}}
	if load != nil {
		t[0] = append(t[0], ">"+strings.ToUpper(string(load.Metric)), ">AFTER")
	}
	for _, n := range shares {
		change := "0"
		if delta := n.After.Len() - n.Before.Len(); delta != 0 {
			change = fmt.Sprintf("%+d", delta)
		}
		row := []string{n.Addr.String(), n.ID.Short(), strconv.Itoa(n.Before.Len()), strconv.Itoa(n.After.Len()), change, strconv.Itoa(len(n.After.Ranges()))}
		if load != nil {
			row = append(row, amount(load.Metric, load.Of(n.Before)), amount(load.Metric, load.Of(n.After)))
		}
		t.add(row...)
	}
	u.table(t, "CHANGE", "RANGES", "ID")
}

func (u *UI) moves(p *migrate.Prepared) {
	t := table{{"FROM", "TO", ">COUNT", "SLOTS", ">KEYS", ">SIZE", "ENGINE"}}
	var keys, bytes int64
	var engines []string
	for i, m := range p.Moves {
		var r migrate.Route
		if p.Routes != nil {
			r = p.Routes[i]
		}
		t.add(p.Snapshot.Name(m.From), p.Snapshot.Name(m.To), strconv.Itoa(m.Slots.Len()), ranges(m.Slots), text.Number(r.Keys), text.Bytes(r.Bytes), string(r.Engine))
		keys, bytes = keys+r.Keys, bytes+r.Bytes
		if engine := fmt.Sprintf("%s (%s)", r.Engine, r.Why); !slices.Contains(engines, engine) {
			engines = append(engines, engine)
		}
	}
	if len(engines) == 1 {
		t.drop("ENGINE")
	}
	if p.Routes == nil {
		t.drop("KEYS")
		t.drop("SIZE")
		u.table(t, "SLOTS")
		u.Say("%s to move.", text.Count(p.Moved().Len(), "slot"))
		return
	}
	u.table(t, "SLOTS", "SIZE")
	u.Say("%s to move, with about %s and %s.", text.Count(p.Moved().Len(), "slot"), text.Count(keys, "key"), text.Bytes(bytes))
	u.Say("Engine: %s.", text.List(engines))
	if p.Expected >= 5*time.Second {
		u.Say("Expect it to take about %s, or longer on busy servers or a slow network.", roughly(p.Expected))
	}
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return text.Count(int(d.Round(5*time.Second).Seconds()), "second")
	case d < 3*time.Hour:
		return text.Count(int(d.Round(time.Minute).Minutes()), "minute")
	}
	return text.Count(int(d.Round(time.Hour).Hours()), "hour")
}

// moveResult says what a run of moves did, and where it stopped if it did not finish.
func (u *UI) moveResult(r *migrate.Result, finished bool) {
	if finished {
		u.Done("%s and %s in %s. Every node that answers agrees.",
			text.Count(r.Done.Len(), "slot"), text.Count(r.Keys, "key"), r.Took.Round(10*time.Millisecond))
		if r.KeysBefore != r.Keys {
			u.Say("They held %s before they moved.", text.Count(r.KeysBefore, "key"))
		}
		u.unverified(r.Unverified)
	} else {
		u.Say("Stopped after %s.", r.Took.Round(10*time.Millisecond))
		for _, part := range []struct {
			label string
			slots slot.Set
		}{{"  done: ", r.Done}, {"  open: ", r.Open}, {"  left: ", r.Left}} {
			if part.slots.Empty() {
				u.paragraph(&u.out, plain, part.label, "none")
			} else {
				u.paragraph(&u.out, plain, part.label, fmt.Sprintf("%s (%s)", text.Count(part.slots.Len(), "slot"), part.slots.Brief()))
			}
		}
	}
	u.evicted(r.Evicted, r.Eviction)
	for _, file := range r.Rescued {
		u.Say("Two nodes had a copy of %s. The copies that ctl deleted are in this file, which redis-cli --pipe can load into a spare server:", text.Count(file.Keys, "key"))
		u.Line("  %s", file.Path)
	}
}

func (u *UI) explainRebalance(m *rebalance.Moves) {
	for _, n := range m.Outcome.Ignored {
		u.Say("Ignored the weight of %s, which is a replica.", n)
	}
	if len(m.Outcome.LeftOut) > 0 && u.IsRedisCLI() {
		u.Say("Left out for having no slots: %s. Add --cluster-use-empty-masters to include an empty primary.", text.List(m.Outcome.LeftOut))
	} else if len(m.Outcome.LeftOut) > 0 {
		u.Say("Left out for having no slots: %s. Add --use-empty-primaries, or a --weight, to include an empty primary.", text.List(m.Outcome.LeftOut))
	}
	for _, s := range m.Dominant {
		u.dominant(m.Load, s)
	}
	switch {
	case m.Outcome.Uneven && len(m.Dominant) == 0:
		u.Say("Moving whole slots cannot bring every node within %g%%. ctl slots shows the heaviest.", m.Threshold)
	case m.Outcome.Uneven || !m.Outcome.Empty():
	case u.IsRedisCLI():
		u.Line("*** No rebalancing needed! All nodes are within the %.2f%% threshold.", m.Threshold)
	default:
		u.Say("Every primary that takes part is within %g%% of its share.", m.Threshold)
	}
}
