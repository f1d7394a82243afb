package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// usualFew is how many findings of a kind are shown in full.
const usualFew = 3

// findings lists findings, with only the first few of a kind in full, and advice once for each.
func (u *UI) findings(snap *topology.Snapshot, findings health.Findings) {
	u.Idle()
	for _, alike := range byCode(findings) {
		u.write(&u.out, u.layOutAlike(snap, alike, usualFew, "--json"))
	}
}

func byCode(sorted health.Findings) (groups []health.Findings) {
	for len(sorted) > 0 {
		alike := sorted.With(sorted[0].Code)
		groups, sorted = append(groups, alike), sorted[len(alike):]
	}
	return groups
}

func colorOf(s health.Severity) color {
	return map[health.Severity]color{health.OK: green, health.Warning: yellow, health.Error: red}[s]
}

func labelOf(f health.Finding) string { return fmt.Sprintf("%s [%s] ", f.Severity, f.Code) }

// firstOf is the message of the first of some findings of one code, and their count.
func firstOf(alike health.Findings) string {
	if len(alike) == 1 {
		return alike[0].Message
	}
	return fmt.Sprintf("(1 of %d) %s", len(alike), alike[0].Message)
}

// layOutAlike is for findings of one code. flag is the one that lists them all.
func (u *UI) layOutAlike(snap *topology.Snapshot, alike health.Findings, few int, flag string) string {
	var lines strings.Builder
	shown, rest := firstFew(alike, few)
	for i, f := range shown {
		lines.WriteString(u.layOut(&u.out, colorOf(f.Severity), labelOf(f), f.Message))
		if i == len(shown)-1 || shown[i+1].Advice.Line(nil) != f.Advice.Line(nil) {
			lines.WriteString(u.layOutNext(&u.out, "  ", f.Advice))
		}
	}
	if len(rest) > 0 {
		lines.WriteString(u.layOut(&u.out, plain, "  ", fmt.Sprintf("and %d more like these%s; %s lists them all", len(rest), subjects(snap, rest), flag)))
	}
	return lines.String()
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

// layOutVerdict ends a check in one line.
func (u *UI) layOutVerdict(r check.Report) string {
	var lines strings.Builder
	say := func(c color, label, message string) { lines.WriteString(u.layOut(&u.out, c, label, message)) }
	snap, findings := r.Snapshot, r.Findings
	for _, check := range r.Skipped {
		say(plain, "", fmt.Sprintf("Not checked, as this user is not allowed to: %s.", check))
	}
	if snap.Offline {
		say(plain, "", "A listing has one node's view, and no keys: only coverage, marks, flags and placement were checked.")
	}
	size := fmt.Sprintf("%s and %s", text.Count(len(snap.Primaries()), "primary"), text.Count(len(snap.Where((*topology.Node).IsReplica)), "replica"))
	warnings := text.Count(findings.Count(health.Warning), "warning")
	switch status := findings.Status(); {
	case status == health.OK:
		say(green, "OK: ", size+", all 16384 slots covered.")
	case status == health.Error:
		say(red, "FAILED: ", fmt.Sprintf("%s and %s among %s.", text.Count(findings.Count(health.Error), "error"), warnings, size))
	case r.Strict:
		say(red, "FAILED: ", fmt.Sprintf("%s among %s. There is no error, but --strict fails on warnings.", warnings, size))
	default:
		say(yellow, "OK: ", size+", all 16384 slots covered, "+warnings+".")
	}
	return lines.String()
}
