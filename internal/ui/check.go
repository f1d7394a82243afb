package ui

import (
	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

// Check prints the report of ctl check.
func (u *UI) Check(r check.Report) {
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
	u.findings(r.Snapshot, r.Findings)
	u.verdict(r)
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
