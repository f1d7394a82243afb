package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/check"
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
		RunE: func(_ *cobra.Command, args []string) error {
			a.ui.ExpectCheck()
			o.OpenSlotsFail, o.SetupOnlyWarns = a.ui.IsRedisCLI(), a.ui.IsRedisCLI()
			report, err := read(a, args, o.Run)
			if err != nil {
				return err
			}
			if a.ui.Check(report); !report.Passes() {
				return errReported
			}
			return nil
		},
	}
	command.Flags().BoolVar(&o.Strict, "strict", false, "fail on warnings too")
	durationFlag(command.Flags(), &o.Wait, "wait", 0, time.Second, "keep looking this long for the cluster to pass")
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}
