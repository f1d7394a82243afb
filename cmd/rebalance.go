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
		Short: "Even out slots, keys, memory or traffic among the primaries",
		Long: `Move slots until each primary has its share of the slots, or of the keys,
memory or traffic (see --by). Shares follow the weights: the default is 1, a
primary with weight 2 gets twice as much, and weight 0 moves all its slots
away.

ctl leaves out a primary that has no slots, unless you give it a weight or add
--use-empty-primaries. If a run stops part-way, run the same command again.`,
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
	choiceFlag(command, &weightBy, "weight-by", "multiply each weight by a setting of the node", "none", "maxmemory")
	flags.BoolVar(&o.UseEmpty, "use-empty-primaries", false, "include primaries that have no slots")
	o.Threshold = rebalance.DefaultThreshold
	flags.Var(percent{&o.Threshold}, "threshold", "do nothing if every node is within `PERCENT` of its share")
	choiceFlag(command, &o.Metric, "by", "what to even out", plan.BySlots, plan.ByKeys, plan.ByMemory, plan.ByCPU, plan.ByNetwork)
	periodFlag(command, &o.Period)
	a.moveFlags(command)
	a.savePlanFlag(command)
	a.topologyFlag(command)
	a.changeFlags(command)
	return command
}
