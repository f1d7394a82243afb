// Package check says what is wrong with a cluster. It never writes.
package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is how to check.
type Options struct {
	Strict bool          // warnings fail too
	Wait   time.Duration // keep looking until the cluster passes
	Zones  placement.Zones
	Ignore []health.Code // warnings that the operator knows of
	// OpenSlotsFail counts the slots that a running ctl has open as an error too, as redis-cli would.
	OpenSlotsFail bool
	// SetupOnlyWarns lets the findings on the setup pass, which redis-cli does not look for.
	SetupOnlyWarns bool
}

// Report is the outcome of a check.
type Report struct {
	Snapshot *topology.Snapshot
	Status   health.Severity
	Findings health.Findings
	Skipped  []topology.Check
	Strict   bool
}

// Passes reports whether the check exits 0.
func (r Report) Passes() bool {
	return r.Status == health.OK || (r.Status == health.Warning && !r.Strict)
}

// Judge completes a snapshot's findings with those on placement.
func Judge(snap *topology.Snapshot, findings health.Findings, o Options) (Report, error) {
	if err := o.Zones.Apply(snap); err != nil {
		return Report{}, err
	}
	if o.SetupOnlyWarns {
		findings = findings.WithSetupAsWarnings()
	}
	for _, risk := range placement.StandingRisks(snap) {
		findings = append(findings, riskFinding(risk))
	}
	findings = findings.Where(func(f health.Finding) bool { return !slices.Contains(o.Ignore, f.Code) })
	r := Report{Snapshot: snap, Status: findings.Status(), Findings: findings.Sorted(), Strict: o.Strict}
	for _, n := range snap.Nodes {
		r.Skipped = append(r.Skipped, n.Denied...)
	}
	slices.Sort(r.Skipped)
	r.Skipped = slices.Compact(r.Skipped)
	return r, nil
}

func riskFinding(r placement.Risk) health.Finding {
	code := health.HostRisk
	if r.Level == placement.Zone {
		code = health.ZoneRisk
	}
	if r.Whole {
		if code == health.HostRisk {
			code = health.SingleHost
		}
		return health.New(code, topology.IDs(r.Primaries), slot.Set{}, fmt.Sprintf("the whole cluster depends on %s", r.Domain),
			advice.Say("give the shards replicas outside that %s", r.Level).Run("add-node", "--replica"))
	}
	var losses []string
	var slots slot.Set
	nodes := r.Shards
	if len(r.Shards) > 0 {
		losses = append(losses, "every copy of the shard of "+text.List(r.Shards))
	}
	for _, n := range r.Shards {
		slots = slots.Union(n.Slots)
	}
	if r.Excess > 0 {
		losses, nodes = append(losses, fmt.Sprintf("the majority that failovers need (it has %s)", text.Count(len(r.Primaries), "primary"))), r.Primaries
	}
	return health.New(code, topology.IDs(nodes), slots, fmt.Sprintf("losing %s would lose %s", r.Domain, strings.Join(losses, ", and ")),
		advice.Run("fix", "--placement"))
}

// ParseIgnored reads the codes of --ignore. An error cannot be ignored, as a check would then pass a cluster that fails its clients.
func ParseIgnored(names []string) (codes []health.Code, err error) {
	for _, name := range names {
		code := health.Code(strings.TrimSpace(name))
		switch {
		case slices.Contains(health.Errors, code):
			return nil, failure.Usage.Errorf("--ignore takes only warnings, and %s is an error", code).Next("leave it out, and mend what it reports")
		case !slices.Contains(health.Warnings, code):
			var known []string
			for _, warning := range health.Warnings {
				known = append(known, string(warning))
			}
			return nil, failure.Usage.Errorf("--ignore %.40q is not the code of a warning", name).Next("give one of %s", strings.Join(known, ", "))
		}
		codes = append(codes, code)
	}
	return codes, nil
}
