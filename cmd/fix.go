package cmd

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/ui"
)

func (a *app) fixCommand() *cobra.Command {
	var o fix.Options
	var m moveFlags
	var wait time.Duration
	command := &cobra.Command{
		Use:   "fix ADDR",
		Short: "Repair what check finds",
		Long: `Finish half-moved slots, bring stranded keys home, cover uncovered slots,
re-introduce nodes and forget ghosts. Of two copies of a key, the one that
clients see wins, and the other is saved to a file first. It exits 0 only if no
error remains.`,
		Example: `  ctl fix 10.0.0.1:6379 --simulate
  ctl fix 10.0.1.1:6379,10.0.1.2:6379,10.0.1.3:6379   # after new addresses
  ctl fix 10.0.0.1:6379 --force-failover`,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			addr, _, err := a.address(args, 0)
			if err = cmp.Or(err, m.validate()); err != nil {
				return err
			}
			if m.Engine == migrate.Atomic {
				return usagef("fix cannot use the atomic engine, which servers refuse for half-moved slots").Next("leave out --engine")
			}
			cluster, err := a.connect(ctx, addr, toChange)
			if err != nil {
				return err
			}
			o.Zones = a.zones
			return a.fix(ctx, fix.Fixer{Options: o, Admin: a.admin(cluster, wait), Mover: a.mover(cluster, &m)})
		},
	}
	command.Flags().BoolVar(&o.AcceptDataLoss, "accept-data-loss", false, "give away the slots of a shard that is gone, losing its keys")
	command.Flags().BoolVar(&o.ForceFailover, "force-failover", false, "promote a dead primary's replica without an election")
	command.Flags().BoolVar(&o.Placement, "placement", false, "also fail over and move replicas, to survive losing a host or zone")
	command.Flags().BoolVar(&o.RollBack, "roll-back", false, "undo half-done moves instead of finishing them; their keys read as missing meanwhile")
	choiceFlag(command, &o.Strays, "stray-keys", "what to do with keys that may be stale copies", plan.AskAboutStrays, plan.KeepStrays, plan.DiscardStrays)
	m.register(command)
	waitFlag(command, &wait)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}

// fixRecord is what the rounds have done, for the JSON document.
type fixRecord struct {
	Steps   []plan.Step   `json:"steps"`
	Repairs []ui.Repair   `json:"repairs"`
	Rescued []rescue.File `json:"rescued,omitempty"`
}

// fix goes round until a proposal is empty. That last one is the check at the end.
func (a *app) fix(ctx context.Context, fixer fix.Fixer) error {
	const mostRounds = 8
	record := fixRecord{Steps: []plan.Step{}, Repairs: []ui.Repair{}}
	var earlier fix.Round
	for round := 0; ; round++ {
		changed := round > 0
		p, err := fixer.Propose(ctx, earlier)
		if err != nil {
			return afterChanges(changed, err)
		}
		a.ui.RecordFindings(p.Findings, nil)
		a.ui.Record(record)
		if p.Empty() || round == mostRounds {
			return a.endFix(p, fixer.Options, changed)
		}
		if !changed {
			a.ui.Findings(p.Snapshot, p.Findings.Where(health.Finding.IsError))
		}
		record.add(p, a.ui.Proposal(p), a.simulate)
		a.ui.Record(record)
		if !a.redisCLI.Load() || a.simulate || len(p.Repairs.Adopt) > 0 { // redis-cli asks only about coverage
			again := func() (_ bool, err error) {
				shown := p
				p, err = fixer.Propose(ctx, earlier)
				return err == nil && p.Same(shown), err
			}
			if ok, err := a.proceed(ctx, fixer.Mover.Cluster, again); !ok {
				return afterChanges(changed, err)
			}
		}
		earlier = p.Round
		result, err := fixer.Run(ctx, p)
		if result.Took > 0 {
			a.ui.Result(result, err == nil)
			record.Rescued = append(record.Rescued, result.Rescued...)
			a.ui.Record(record)
		}
		if err = cmp.Or(err, fixer.Settle(ctx)); err != nil {
			return stopped(err, suggest("fix", a.givenFlags()...))
		}
	}
}

// add records the part of a proposal that will run, or all of it for a simulation.
func (r *fixRecord) add(p *fix.Proposal, repairs []ui.Repair, simulate bool) {
	if simulate || len(p.Before) > 0 {
		r.Steps = append(r.Steps, p.Before...)
	}
	if simulate || len(p.Before) == 0 {
		r.Repairs = append(r.Repairs, repairs...)
	}
	if simulate || (len(p.Before) == 0 && p.Prepared == nil) {
		r.Steps = append(r.Steps, p.After...)
	}
}

func (a *app) endFix(p *fix.Proposal, o fix.Options, changed bool) error {
	report, err := check.Judge(p.Snapshot, p.Findings, check.Options{Zones: o.Zones})
	if err != nil {
		return err
	}
	a.ui.RecordFindings(report.Findings, report.Skipped)
	if a.redisCLI.Load() {
		a.ui.RedisCLICheck(p.Snapshot, p.Findings)
		return p.Remaining(changed)
	}
	if !changed && report.Status != health.Error {
		a.ui.Say("Nothing to fix.")
	}
	a.ui.Findings(p.Snapshot, report.Findings)
	if o.Placement && len(report.Findings.With(health.HostRisk, health.ZoneRisk, health.SingleHost)) > 0 {
		a.ui.Say("No safe failover or replica move removes the risks that are left. That takes a spare replica, or another host or zone.")
	}
	a.ui.Verdict(p.Snapshot, report.Findings, report.Skipped)
	return p.Remaining(changed)
}
