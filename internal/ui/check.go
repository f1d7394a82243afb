package ui

import (
	"fmt"
	"strings"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Check prints the report of ctl check. Unless all is set, it shortens the list of findings.
func (u *UI) Check(r check.Report, all bool) {
	doc := u.findingsJSON(r.Findings, r.Skipped)
	if !r.Passes() {
		doc.Error = r.Findings[0].Message
	}
	u.setReport(doc)
	if u.IsRedisCLI() && !r.Snapshot.Offline {
		u.redisCLIInfo(r.Snapshot)
		u.RedisCLICheck(r.Snapshot, r.Findings)
		return
	}
	u.Idle()
	few, verdict := usualFew, u.layOutVerdict(r)
	if all {
		few = len(r.Findings)
	}
	var list string
	for _, alike := range byCode(r.Findings) {
		list += u.layOutAlike(r.Snapshot, alike, few, "--all")
	}
	// The command line and the next prompt take a line each.
	if room := max(u.out.height, usualHeight) - 2 - u.out.linesOf(verdict); !all && u.out.height > 0 && u.out.linesOf(list) > room {
		list = u.layOutDigest(r.Findings, room)
	}
	u.write(&u.out, list+verdict)
}

// layOutDigest shows the first finding of each code for as long as there is room, and counts the rest.
func (u *UI) layOutDigest(findings health.Findings, room int) (digest string) {
	const mostMessageLines, mostRestLines = 3, 3
	groups := byCode(findings)
	for ; len(groups) > 0; groups = groups[1:] {
		f := groups[0][0]
		block := u.layOutWithin(mostMessageLines, colorOf(f.Severity), labelOf(f), firstOf(groups[0])) + u.layOutNext(&u.out, "  ", f.Advice)
		if digest != "" && u.out.linesOf(digest+block) > room-mostRestLines-1 {
			break
		}
		digest += block
	}
	var rest []string
	for _, alike := range groups {
		rest = append(rest, fmt.Sprintf("%d %s", len(alike), alike[0].Code))
	}
	if len(rest) > 0 {
		digest += u.layOutWithin(mostRestLines, plain, "Also: ", strings.Join(rest, ", ")+".")
	}
	return digest + u.layOut(&u.out, plain, "", fmt.Sprintf("Add --all to see all %s in full.", text.Count(len(findings), "finding")))
}

// ExpectCheck gives a check that cannot be made the fields that scripts read.
func (u *UI) ExpectCheck() {
	u.setReport(&findingsJSON{Status: health.Error, Findings: []findingJSON{}})
}

type findingsJSON struct {
	Status   health.Severity  `json:"status"`
	Findings []findingJSON    `json:"findings"`
	Skipped  []topology.Check `json:"skipped,omitempty"`
	Error    string           `json:"error,omitempty"`
}

type findingJSON struct {
	health.Finding
	Advice string `json:"advice"`
}

func (u *UI) findingsJSON(findings health.Findings, skipped []topology.Check) *findingsJSON {
	doc := &findingsJSON{Status: findings.Status(), Findings: []findingJSON{}, Skipped: skipped}
	for _, f := range findings {
		doc.Findings = append(doc.Findings, findingJSON{f, f.Advice.Line(u.wordsFor(f.Advice))})
	}
	return doc
}
