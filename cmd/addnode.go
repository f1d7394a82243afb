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
		Short: "Join a node, as a primary or a replica",
		Long: `Join an empty node to the cluster. A primary gets the cluster's function
libraries. A replica goes to a primary whose data it can read: one that has no
replica, or else the one with fewest, on another host where there is a choice.
It returns when every member knows the node and it is ready.`,
		Example: `  ctl add-node 10.0.0.4:6379 10.0.0.1:6379 --rebalance
  ctl add-node 10.0.0.5:6379 10.0.0.1:6379 --replica`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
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
	command.Flags().BoolVar(&o.Replica, "replica", false, "join as a replica")
	command.Flags().StringVar(&o.ReplicaOf, "replica-of", "", "join as a replica of `NODE`")
	command.Flags().BoolVar(&o.Rebalance, "rebalance", false, "then give every primary, this one included, an even share")
	command.Flags().BoolVar(&o.DiscardData, "discard-data", false, "empty a forgotten member of keys that may exist nowhere else")
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
