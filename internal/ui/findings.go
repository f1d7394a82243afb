package ui

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// findings lists findings, with only the first few of a kind in full, and advice once for each.
func (u *UI) findings(snap *topology.Snapshot, findings health.Findings) {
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
				u.next(&u.out, "  ", f.Advice)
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

// verdict ends a check in one line.
func (u *UI) verdict(r check.Report) {
	snap, findings := r.Snapshot, r.Findings
	for _, check := range r.Skipped {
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
