package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/apply"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply PLAN [ADDR]",
		Short: "Run or resume a saved plan",
		Long: `Run a plan that --save-plan wrote. ctl skips the moves that are already done,
so running it again finishes an interrupted run. It refuses a plan that was
made for another cluster, or that no longer fits the cluster's nodes and slots.

Without ADDR, a context or $CTL_ADDR, ctl uses the addresses in the plan.`,
		Example: `  ctl rebalance 10.0.0.1:6379 --by keys --simulate --save-plan plan.json
  ctl apply plan.json`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return a.wrongArguments()
			}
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
