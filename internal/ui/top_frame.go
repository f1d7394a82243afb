package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/verb/top"
)

// line is text that is not yet escaped, clipped or painted.
type line struct {
	color color
	text  string
}

// frame lays out a sample within the width and the height of o, where it has them.
func (u *UI) frame(o output, s top.Sample, hint string) []string {
	lines := []line{{plain, headline(s, o.height > 0) + hint}}
	if s.Err != nil {
		lines = append(lines, line{red, "error: no node answers, so every figure is unknown"})
		for cause := range strings.SplitSeq(s.Err.Error(), "; ") {
			lines = append(lines, line{plain, "  " + cause})
		}
		lines = append(lines, line{plain, "ctl keeps trying; next: " + failure.AdviceOf(s.Err).Text})
	} else {
		lines = append(lines, remarks(s, o.height)...)
		lines = append(lines, nodeLines(s.Nodes, o, o.height-len(lines))...)
	}
	if o.height > 0 {
		lines = lines[:min(len(lines), o.height)]
	}
	painted := make([]string, len(lines))
	for i, l := range lines {
		painted[i] = o.paint(l.color, clip(text.Escape(u.Scrub(l.text)), o.width))
	}
	return painted
}

func headline(s top.Sample, onScreen bool) string {
	when := s.Time.Format(time.RFC3339)
	if onScreen {
		when = s.Time.Format(time.TimeOnly)
	}
	if s.Err != nil {
		return when
	}
	var requests int64
	unread := 0
	for _, n := range s.Nodes {
		if requests += requestsOf(n); n.Requests == nil {
			unread++
		}
	}
	total := text.Number(requests)
	if unread == len(s.Nodes) {
		total = unknown
	} else if unread > 0 {
		total = "at least " + total
	}
	return fmt.Sprintf("%s  %s, %s requests a second", when, text.Count(len(s.Nodes), "node"), total)
}

// remarks is the findings, the nodes that stand out and the moves. On a screen, each gets a share of the height.
func remarks(s top.Sample, height int) []line {
	var findings, standing, moves []line
	for _, alike := range byCode(s.Findings) {
		findings = append(findings, line{colorOf(alike[0].Severity), labelOf(alike[0]) + firstOf(alike)})
	}
	for _, sentence := range standingOut(s.Nodes) {
		standing = append(standing, line{yellow, sentence})
	}
	for _, m := range s.Moves {
		var parts []string
		if !m.Moving.Empty() {
			parts = append(parts, text.Count(m.Moving.Len(), "slot")+" under way")
		}
		if !m.Moved.Empty() {
			parts = append(parts, text.Count(m.Moved.Len(), "slot")+" just moved")
		}
		moves = append(moves, line{plain, fmt.Sprintf("move %s -> %s: %s", s.Snapshot.Name(m.From), s.Snapshot.Name(m.To), strings.Join(parts, ", "))})
	}
	share := func(lines []line, part int, rest string) []line {
		if most := max(height/part, 2); height > 0 && len(lines) > most {
			return append(lines[:most-1], line{plain, fmt.Sprintf(rest, len(lines)-most+1)})
		}
		return lines
	}
	return slices.Concat(
		[]line{findingsSummary(s)},
		share(findings, 6, "  and %d more kinds of finding"),
		share(standing, 8, standsOutMark+"and %d more nodes stand out"),
		share(moves, 8, "and %d more moves"),
	)
}

func findingsSummary(s top.Sample) line {
	summary := line{green, "No findings"}
	if len(s.Findings) > 0 {
		summary = line{colorOf(s.Findings.Status()), text.Count(s.Findings.Count(health.Error), "error") + ", " + text.Count(s.Findings.Count(health.Warning), "warning")}
	}
	if s.Unconfirmed > 0 {
		summary.text += fmt.Sprintf(", %d unconfirmed", s.Unconfirmed)
	}
	if len(s.Skipped) > 0 {
		summary.text += ", " + text.Count(len(s.Skipped), "check") + " not allowed"
	}
	if summary.text += " (ctl check tests more)"; len(s.Findings) == 0 && s.Unconfirmed+len(s.Skipped) > 0 {
		summary.color = plain
	}
	return summary
}

// nodeLines keeps the order of the shards if every node has room, so that rows stay in place.
func nodeLines(nodes []figures.Node, o output, room int) []line {
	const around = 2 // a blank line and the header
	rows, leftOut := nodeTable(nodes, o.width)
	shown := make([]int, len(nodes))
	for i := range shown {
		shown[i] = i
	}
	var footer []line
	if o.height > 0 && around+len(nodes) > room {
		slices.SortStableFunc(shown, func(a, b int) int { return byInterest(nodes[a], nodes[b]) })
		shown = shown[:max(room-around-1, 0)]
		footer = append(footer, line{plain, fmt.Sprintf("  and %s; ctl info --wide lists them all", text.Count(len(nodes)-len(shown), "more node"))})
	} else if leftOut != "" {
		footer = append(footer, line{plain, leftOut})
	}
	lines := []line{{}, {plain, rows[0]}}
	for _, i := range shown {
		lines = append(lines, line{colorOfNode(nodes[i]), rows[i+1]})
	}
	return append(lines, footer...)
}
