package fix

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/health"
)

// withoutRepeats replaces advice to run the very fix that has just failed to resolve the finding.
func withoutRepeats(findings health.Findings, given advice.Flags) health.Findings {
	findings = slices.Clone(findings)
	for i, f := range findings {
		c := f.Advice.Command
		if c == nil || c.Verb != "fix" || slices.ContainsFunc(c.Args, func(arg string) bool { return !slices.Contains(given.Except(), arg) }) {
			continue
		}
		switch {
		case !slices.Contains(c.Args, "--placement"):
			findings[i].Advice = advice.Say("%s", cmp.Or(f.Advice.Text, "resolve the other errors, and read the logs of those nodes")+"; fix can do nothing more until then")
		case findings.Status() == health.Error:
			findings[i].Advice = advice.Say("resolve the errors first, because fix does not move or promote replicas while there are any")
		default:
			findings[i].Advice = advice.Say("no safe failover or replica move removes this risk; add a spare replica or another host or zone, or finish the upgrade if one is under way")
		}
	}
	return findings
}
