package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/rebalance"
)

func (a *app) rebalanceCommand() *cobra.Command {
	var o rebalance.Operation
	var weights []string
	var weightBy string
	command := &cobra.Command{
		Use:   "rebalance ADDR",
		Short: "Give each primary its weighted share",
		Long: `Move the fewest slots that give each primary its share, by weight, of slots,
keys, memory or traffic. Weights default to 1, and 0 empties a node. An empty
primary takes part if it has a weight, or with --use-empty-primaries. Running
the same command again finishes an interrupted run.`,
		Example: `  ctl rebalance 10.0.0.1:6379 --use-empty-primaries
  ctl rebalance 10.0.0.1:6379 --weight 10.0.0.4:6379=2 --yes
  ctl rebalance 10.0.0.1:6379 --by memory --simulate --save-plan plan.json`,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if o.Weights, err = rebalance.ParseWeights(weights); err != nil {
				return err
			}
			o.WeightByMaxmemory = weightBy == "maxmemory"
			s, err := a.open(args, toChange)
			if err != nil {
				return err
			}
			o.RedisCLI = a.redisCLIChoices()
			return a.run(s, &o)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&weights, "weight", nil, "give a primary a weight, as `NODE=W`; repeatable")
	choiceFlag(command, &weightBy, "weight-by", "multiply each weight by", "none", "maxmemory")
	flags.BoolVar(&o.UseEmpty, "use-empty-primaries", false, "include primaries that have no slots")
	o.Threshold = rebalance.DefaultThreshold
	flags.Var(percent{&o.Threshold}, "threshold", "do nothing if every node is within `PERCENT` of its share")
	choiceFlag(command, &o.Metric, "by", "what to balance", plan.BySlots, plan.ByKeys, plan.ByMemory, plan.ByCPU, plan.ByNetwork)
	periodFlag(command, &o.Period)
	a.moveFlags(command)
	a.savePlanFlag(command)
	a.topologyFlag(command)
	a.changeFlags(command)
	return command
}
