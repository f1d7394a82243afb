package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/apply"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply PLAN [ADDR]",
		Short: "Run or resume a saved plan",
		Long: `Run a plan that --save-plan wrote, skipping what is done. It refuses a plan
for another cluster, or one that the cluster has drifted from. Without ADDR or
$CTL_ADDR it uses the addresses in the plan.`,
		Example: `  ctl rebalance 10.0.0.1:6379 --by keys --simulate --save-plan plan.json
  ctl apply plan.json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			saved, err := a.readPlan(args[0])
			if err != nil {
				return err
			}
			where := args[1:]
			if len(where) == 0 && a.defaultAddress() == "" {
				where = []string{apply.Addresses(saved)}
			}
			return a.change(where, apply.Operation(saved, args[0]))
		},
	}
	a.moveFlags(command)
	a.changeFlags(command)
	return command
}
