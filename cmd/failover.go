package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/failover"
)

func (a *app) failoverCommand() *cobra.Command {
	var evacuate string
	command := &cobra.Command{
		Use:   "failover ADDR [NODE]",
		Short: "Promote a replica, or move all primaries off a host or zone",
		Long: `Promote a replica that is in sync, losing no write, and wait until its old
primary follows it. If NODE is a primary, its best replica is promoted, so a
second run with the same NODE swaps the roles back. With --evacuate, replace
each primary on a host or in a zone, one at a time. A replica whose data the
rest of its shard cannot read is promoted only if it is named. For a dead
primary, use ctl fix --force-failover.`,
		Example: `  ctl failover 10.0.0.1:6379 10.0.0.2:6380
  ctl failover 10.0.0.1:6379 --evacuate 10.0.0.3`,
		RunE: func(command *cobra.Command, args []string) error {
			names := 1
			if evacuate != "" {
				names = 0
			}
			return a.withNames(names, func(where, names []string) error { return a.change(where, failover.Operation(names, evacuate)) })(command, args)
		},
	}
	command.Flags().StringVar(&evacuate, "evacuate", "", "leave no primary on this `HOST` or in this zone")
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
