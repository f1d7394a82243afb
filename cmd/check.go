package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/health"
)

func (a *app) checkCommand() *cobra.Command {
	var o check.Options
	command := &cobra.Command{
		Use:   "check ADDR",
		Short: "Say what is wrong, and what to do about it",
		Long: `Ask every node for its own view, and report each fault with a stable code and
the next step. It never writes. It exits 1 on an error, and with --strict on a
warning too.`,
		Example: `  ctl check 10.0.0.1:6379
  ctl check 10.0.0.1:6379 --wait 60s --json | jq -r '.findings[].code'
  ctl check --topology nodes.txt`,
		RunE: func(command *cobra.Command, args []string) error { return a.check(command.Context(), args, o) },
	}
	command.Flags().BoolVar(&o.Strict, "strict", false, "fail on warnings too")
	durationFlag(command.Flags(), &o.Wait, "wait", 0, time.Second, "keep looking this long for the cluster to pass")
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}

func (a *app) check(ctx context.Context, args []string, o check.Options) error {
	o.Zones = a.zones
	report, err := a.report(ctx, args, o)
	if err != nil {
		a.ui.RecordFailedCheck()
		return err
	}
	a.ui.RecordFindings(report.Findings, report.Skipped)
	if a.redisCLI.Load() && !report.Snapshot.Offline {
		a.ui.RedisCLIInfo(report.Snapshot)
		a.ui.RedisCLICheck(report.Snapshot, report.Findings)
	} else {
		a.ui.Findings(report.Snapshot, report.Findings)
		a.ui.Verdict(report.Snapshot, report.Findings, report.Skipped)
	}
	if !report.Passes(o) {
		a.ui.Record(struct {
			Error string `json:"error"`
		}{report.Findings[0].Message})
		return errReported
	}
	return nil
}

func (a *app) report(ctx context.Context, args []string, o check.Options) (check.Report, error) {
	addr, _, err := a.address(args, 0)
	if err != nil {
		return check.Report{}, err
	}
	if a.topology != "" {
		snap, err := a.listing()
		if err != nil {
			return check.Report{}, err
		}
		return check.Judge(snap, health.Examine(snap), o)
	}
	cluster, err := a.connect(ctx, addr, toRead)
	if err != nil {
		return check.Report{}, err
	}
	return check.Run(ctx, cluster, o, a.ui.Waiting)
}
