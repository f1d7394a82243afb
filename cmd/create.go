package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/internal/model/slot"
)

func (a *app) createCommand() *cobra.Command {
	var o create.Options
	command := &cobra.Command{
		Use:   "create ADDR...",
		Short: "Form a cluster from empty nodes",
		Long: `Form a cluster from empty nodes. ctl splits the slots evenly, spreads the
primaries over zones and hosts, and keeps replicas away from their primaries.
It returns when every node serves and every replica is in sync. If it stops
part-way, run the same command again.`,
		Example: `  ctl create 10.0.0.{1,2,3}:6379
  ctl create 10.0.0.{1,2,3}:{6379,6380} --replicas 1 --yes`,
		RunE: func(_ *cobra.Command, args []string) error {
			nodes, err := a.nodeList(args)
			if err != nil {
				return err
			}
			s, addrs, err := a.openNodes(nodes)
			if err != nil {
				return err
			}
			return a.run(s, create.Operation(addrs, o))
		},
	}
	countFlag(command, &o.Replicas, "replicas", 0, 0, slot.Count-1, "give each primary `N` replicas")
	command.Flags().BoolVar(&o.KeepData, "keep-data", false, "accept nodes that already have keys, and give each the slots of its keys")
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
