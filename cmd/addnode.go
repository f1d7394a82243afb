package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/addnode"
)

func (a *app) addNodeCommand() *cobra.Command {
	var o addnode.Operation
	command := &cobra.Command{
		Use:   "add-node NEW ADDR",
		Short: "Add a node, as a primary or a replica",
		Long: `Add the empty node at NEW to the cluster at ADDR. ctl returns when every node
knows the new one and it is ready.

By default the node becomes a primary, with the cluster's function libraries
but no slots. Add --rebalance to give it slots.

With --replica, ctl chooses a primary whose data the node's version can read.
It prefers one with no replica, then the one with the fewest, and one on
another host where there is a choice.`,
		Example: `  ctl add-node 10.0.0.4:6379 10.0.0.1:6379 --rebalance
  ctl add-node 10.0.0.5:6379 10.0.0.1:6379 --replica`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.wrongArguments()
			}
			if o.Replica = o.Replica || command.Flags().Changed("replica-of"); o.Replica && o.Rebalance {
				return usagef("a replica takes no slots, so there is nothing to rebalance").Next("leave out --rebalance")
			}
			seed, err := topology.ParseSeed(args[0])
			if err != nil {
				return usagef("%w", err).Next("write the new node as host:port")
			}
			o.Addr, a.otherSeeds = seed.Addr, []topology.Seed{seed}
			o.OnlyNew = a.ui.IsRedisCLI()
			return a.change(args[1:], o)
		},
	}
	command.Flags().BoolVar(&o.Replica, "replica", false, "add it as a replica, of a primary that ctl chooses")
	command.Flags().StringVar(&o.ReplicaOf, "replica-of", "", "add it as a replica of `NODE`")
	command.Flags().BoolVar(&o.Rebalance, "rebalance", false, "then move slots so that every primary, including this one, has an even share")
	command.Flags().BoolVar(&o.DiscardData, "discard-data", false, "if NEW is a former member that still has keys, delete them, though they may exist nowhere else")
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
