package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/verb/ensure"
	"github.com/ctl/ctl/rebalance"
)

func (a *app) ensureCommand() *cobra.Command {
	var o ensure.Operation
	var weights []string
	var driftFails bool
	command := &cobra.Command{
		Use:   "ensure ADDR...",
		Short: "Create or change a cluster to match a list of nodes",
		Long: `Create or change a cluster so that it has the listed nodes, with --replicas
replicas for each primary. ctl adds the new nodes, gives each node its role,
and divides the slots by weight. Nodes that are not listed stay, unless you add
--prune.

ctl never gives up a shard's keys, merges two clusters, or deletes keys that
exist nowhere else. If it stops part-way, run the same command again.`,
		Example: `  ctl ensure 10.0.0.{1,2,3}:{6379,6380} --replicas 1
  ctl ensure --context prod --prune --yes
  ctl ensure --context prod --simulate --exit-code`,
		RunE: func(command *cobra.Command, args []string) error {
			if driftFails && !a.simulate {
				return usagef("--exit-code only applies to a simulation").Next("add --simulate")
			}
			nodes, err := a.nodeList(args)
			if err == nil {
				o.Options.Weights, err = rebalance.ParseWeights(weights)
			}
			if err != nil {
				return err
			}
			s, addrs, err := a.openNodes(nodes)
			if err != nil {
				return err
			}
			o.Addrs, o.ReplicasGiven = addrs, command.Flags().Changed("replicas")
			if err := a.run(s, &o); err != nil || !driftFails || !o.Drift {
				return err
			}
			return errReported
		},
	}
	flags := command.Flags()
	countFlag(command, &o.Options.Replicas, "replicas", 0, 0, slot.Count-1, "give each primary `N` replicas; required if the cluster already has replicas")
	flags.BoolVar(&o.Options.Prune, "prune", false, "remove the nodes that are not listed, after moving their slots away")
	flags.StringArrayVar(&weights, "weight", nil, "give a node's shard a weight, as `NODE=W`; repeatable")
	flags.BoolVar(&driftFails, "exit-code", false, "with --simulate, exit 1 if anything would change")
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
