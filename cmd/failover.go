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
		Long: `Promote a replica that is in sync, without losing a write, and wait until the
old primary has become its replica. If NODE is a primary, ctl promotes its best
replica, so running the same command twice swaps the roles back.

With --evacuate in place of NODE, ctl fails over each primary on a host or in a
zone, one at a time.

ctl does not choose a replica whose data the rest of its shard could not read,
such as one on a newer version. To promote that one, give it as NODE. If the
primary is dead, use ctl fix --force-failover.`,
		Example: `  ctl failover 10.0.0.1:6379 10.0.0.2:6380
  ctl failover 10.0.0.1:6379 --evacuate 10.0.0.3`,
		RunE: func(command *cobra.Command, args []string) error {
			names := 1
			if evacuate != "" {
				names = 0
			} else if len(args) == 0 || (len(args) == 1 && a.defaultAddress() == "") {
				return usagef("failover needs a NODE, or --evacuate").Next("name the replica to promote, as in: ctl failover ADDR NODE")
			}
			return a.withNames(names, func(where, names []string) error { return a.change(where, failover.Operation(names, evacuate)) })(command, args)
		},
	}
	command.Flags().StringVar(&evacuate, "evacuate", "", "fail over every primary on this `HOST`, or in the zone of this name")
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
