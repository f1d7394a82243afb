package ui

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Findings lists findings, with only the first few of a kind in full, and advice once for each.
func (u *UI) Findings(snap *topology.Snapshot, findings health.Findings) {
	u.Idle()
	for len(findings) > 0 {
		alike := findings.With(findings[0].Code)
		findings = findings[len(alike):]
		shown, rest := firstFew(alike, 3)
		for i, f := range shown {
			c := yellow
			if f.Severity == health.Error {
				c = red
			}
			u.paragraph(&u.out, c, fmt.Sprintf("%s [%s] ", f.Severity, f.Code), f.Message)
			if i == len(shown)-1 || shown[i+1].Advice.Line(nil) != f.Advice.Line(nil) {
				u.next(&u.out, "  ", f.Advice.Line([]string{"ADDR"}))
			}
		}
		if len(rest) > 0 {
			u.paragraph(&u.out, plain, "  ", fmt.Sprintf("and %d more like these%s; --json lists them all", len(rest), subjects(snap, rest)))
		}
	}
}

// firstFew splits off the items to show in full. It leaves no single one over, as counting that would save nothing.
func firstFew[T any](items []T, few int) (shown, rest []T) {
	if len(items) <= few+1 {
		return items, nil
	}
	return items[:few], items[few:]
}

func subjects(snap *topology.Snapshot, findings health.Findings) string {
	var names []string
	for _, f := range findings {
		if len(f.Nodes) > 0 {
			names = append(names, snap.Name(f.Nodes[0]))
		}
	}
	if names = slices.Compact(names); len(names) == 0 {
		return ""
	}
	return ", on " + text.List(names)
}

// RecordFindings puts the outcome of a check in the JSON document.
func (u *UI) RecordFindings(findings health.Findings, skipped []topology.Check) {
	type finding struct {
		health.Finding
		Advice string `json:"advice"`
	}
	filled := []finding{}
	for _, f := range findings {
		filled = append(filled, finding{f, u.command(f.Advice.Line([]string{"ADDR"}))})
	}
	u.Record(struct {
		Status   health.Severity  `json:"status"`
		Findings []finding        `json:"findings"`
		Skipped  []topology.Check `json:"skipped,omitempty"`
	}{findings.Status(), filled, skipped})
}

// RecordFailedCheck gives a check that could not be made the fields that scripts read.
func (u *UI) RecordFailedCheck() {
	u.Record(struct {
		Status   health.Severity `json:"status"`
		Findings health.Findings `json:"findings"`
	}{health.Error, health.Findings{}})
}

// Verdict ends a check in one line.
func (u *UI) Verdict(snap *topology.Snapshot, findings health.Findings, skipped []topology.Check) {
	for _, check := range skipped {
		u.Say("Not checked, as this user is not allowed to: %s.", check)
	}
	if snap.Offline {
		u.Say("A listing has one node's view, and no keys: only coverage, marks, flags and placement were checked.")
	}
	size := fmt.Sprintf("%s and %s", text.Count(len(snap.Primaries()), "primary"), text.Count(len(snap.Where((*topology.Node).IsReplica)), "replica"))
	warnings := text.Count(findings.Count(health.Warning), "warning")
	switch findings.Status() {
	case health.OK:
		u.paragraph(&u.out, green, "OK: ", size+", all 16384 slots covered.")
	case health.Warning:
		u.paragraph(&u.out, yellow, "OK: ", size+", all 16384 slots covered, "+warnings+".")
	default:
		u.paragraph(&u.out, red, "FAILED: ", fmt.Sprintf("%s and %s among %s.", text.Count(findings.Count(health.Error), "error"), warnings, size))
	}
}
