package health

import (
	"slices"
	"time"
)

// Suspects is the findings of the last look, and since when every look has had each.
type Suspects []suspect

type suspect struct {
	finding Finding
	since   time.Time
}

// Confirm takes in another look, and returns the findings that count: those that have lasted, and
// those that cannot pass by themselves.
func (s *Suspects) Confirm(findings Findings, now time.Time, mayPass func(Code) bool) Findings {
	const lasting = 2 * time.Second
	earlier := *s
	*s = nil
	return findings.Where(func(f Finding) bool {
		since := now
		if i := slices.IndexFunc(earlier, func(e suspect) bool { return f.Repeats(e.finding) }); i >= 0 {
			since = earlier[i].since
		}
		*s = append(*s, suspect{f, since})
		return !mayPass(f.Code) || now.Sub(since) >= lasting
	})
}
