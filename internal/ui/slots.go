package ui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/verb/slots"
)

// HeavySlots prints the report of ctl slots.
func (u *UI) HeavySlots(r *slots.Report) {
	u.Idle()
	u.setReport(heavySlotsJSON(r.Load, r.Slots))
	u.chart(r.Load, r.Slots)
}

func (u *UI) chart(load *plan.Load, slots []usage.HeavySlot) {
	if len(slots) == 0 {
		u.Say("Every slot measures 0 for %s.", load.Metric)
		return
	}
	const barWidth = 8
	total, heading := load.Of(slot.All()), strings.ToUpper(string(load.Metric))
	hasBars := false
	t := table{{">SLOT", "OWNER", ">" + heading, ">SHARE", "CHART", "TAG", "BIGGEST KEY"}}
	for _, s := range slots {
		cost, tag, biggest := load.Cost[s.Slot], "-", "-"
		if s.Tag != "" {
			tag = fmt.Sprintf("{%s} %.0f%%", u.shortKey(s.Tag), 100*s.TagShare)
		}
		if len(s.Biggest) > 0 {
			biggest = u.shortKey(s.Biggest[0].Name) + " " + text.Bytes(s.Biggest[0].Bytes)
		}
		figure := amount(load.Metric, cost)
		if load.Estimated {
			figure = "~" + figure
		}
		chart := strings.Repeat("█", int(math.Round(barWidth*cost/total)))
		hasBars = hasBars || chart != ""
		t.add(strconv.Itoa(int(s.Slot)), s.Owner.String(), figure, share(cost/total), chart, tag, biggest)
	}
	if !hasBars {
		t.drop("CHART")
	}
	u.table(t, "CHART", "OWNER", "BIGGEST KEY")
	u.Say("Total %s: %s.", load.Metric, amount(load.Metric, total))
	if load.Estimated {
		u.Say("~ marks an estimate from measuring keys. Exact figures need a recent Redis, such as 8.8, started with cluster-slot-stats-enabled yes.")
	}
	if slices.ContainsFunc(slots, func(s usage.HeavySlot) bool { return s.Examined < s.Keys }) {
		u.Say("In larger slots, tags and biggest keys are from a sample of %s.", text.Count(usage.MostListed, "key"))
	}
}

func share(fraction float64) string {
	if fraction < 0.001 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

func (u *UI) shortKey(name string) string {
	most := 60
	if u.out.width > 0 {
		most = max((u.out.width-56)/2, 8)
	}
	if runes := []rune(text.Escape(name)); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return name
}

func heavySlotsJSON(load *plan.Load, slots []usage.HeavySlot) any {
	type key struct {
		Name  string `json:"key"`
		Bytes int64  `json:"bytes"`
	}
	type entry struct {
		Slot     slot.Slot       `json:"slot"`
		Node     topology.NodeID `json:"node"`
		Addr     topology.Addr   `json:"addr"`
		Value    float64         `json:"value"`
		Keys     int64           `json:"keys"`
		Tag      string          `json:"tag,omitempty"`
		TagShare float64         `json:"tag_share,omitempty"`
		Biggest  []key           `json:"biggest_keys"`
	}
	entries := []entry{}
	for _, s := range slots {
		e := entry{s.Slot, s.Owner.ID, s.Owner.Addr, load.Cost[s.Slot], s.Keys, text.Escape(s.Tag), s.TagShare, []key{}}
		for _, k := range s.Biggest {
			e.Biggest = append(e.Biggest, key{text.Escape(k.Name), k.Bytes})
		}
		entries = append(entries, e)
	}
	return struct {
		Metric    plan.Metric `json:"metric"`
		Estimated bool        `json:"estimated"`
		Total     float64     `json:"total"`
		Slots     []entry     `json:"slots"`
	}{load.Metric, load.Estimated, load.Of(slot.All()), entries}
}

// dominant names a slot that keeps a cluster from being balanced.
func (u *UI) dominant(load *plan.Load, s usage.HeavySlot) {
	what := ""
	if s.TagShare > 0.5 {
		what = fmt.Sprintf(", mostly keys tagged %s,", text.Key("{"+s.Tag+"}"))
	} else if len(s.Biggest) > 0 {
		what = fmt.Sprintf(", with key %s,", text.Key(s.Biggest[0].Name))
	}
	u.Say("Slot %d%s has %.0f%% of all %s by itself. A slot cannot be split, so no plan can even that out.",
		s.Slot, what, 100*load.Cost[s.Slot]/load.Of(slot.All()), load.Metric)
}
