package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/verb/slots"
)

func (a *app) slotsCommand() *cobra.Command {
	const defaultTop, mostTop = 10, 1000
	var o slots.Options
	command := &cobra.Command{
		Use:   "slots ADDR",
		Short: "Show the slots with the most keys, memory or traffic",
		Long: `Show the slots with the most keys, memory, CPU time or network traffic. For
each, ctl shows its share of the cluster's total, its main hash tag and its
biggest key. The figure beside a tag is the tag's share of the slot's keys, or
with --by memory of the slot's memory.

--by cpu and --by network need servers with cluster-slot-stats-enabled.`,
		Example: `  ctl slots 10.0.0.1:6379 --by memory
  ctl slots 10.0.0.1:6379 --by cpu --period 30s --top 5`,
		RunE: func(_ *cobra.Command, args []string) error {
			report, err := read(a, args, o.Run)
			if report != nil {
				a.ui.HeavySlots(report)
			}
			return err
		},
	}
	choiceFlag(command, &o.Metric, "by", "what to rank the slots by", plan.ByKeys, plan.ByMemory, plan.ByCPU, plan.ByNetwork)
	countFlag(command, &o.Top, "top", defaultTop, 1, mostTop, "show `N` slots")
	periodFlag(command, &o.Period)
	return command
}
