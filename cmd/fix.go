package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

func (a *app) fixCommand() *cobra.Command {
	var o fix.Operation
	command := &cobra.Command{
		Use:   "fix ADDR",
		Short: "Repair what check finds",
		Long: `Repair what ctl check finds. ctl finishes half-done slot moves, moves keys to
the node that owns their slot, assigns slots that have no owner, reconnects
nodes that have lost each other, and forgets nodes that no longer exist. If two
nodes have the same key, ctl keeps the copy that clients see, and saves the
other to a file before it deletes it.

ctl exits 0 when no error remains, not counting a dead primary that you asked
it to replace. With --simulate, exit 0 can also mean that ctl has shown a plan
and the errors remain, so use ctl check to test a cluster's health.`,
		Example: `  ctl fix 10.0.0.1:6379 --simulate
  ctl fix 10.0.1.1:6379,10.0.1.2:6379,10.0.1.3:6379   # all IPs have changed
  ctl fix 10.0.0.1:6379 --force-failover`,
		RunE: func(_ *cobra.Command, args []string) error {
			o.RedisCLI = a.ui.IsRedisCLI()
			a.caches = topology.FullCaches // an open slot must be closed, and such a node evicts anyway
			return a.change(args, &o)
		},
	}
	command.Flags().BoolVar(&o.AcceptDataLoss, "accept-data-loss", false, "when no node has a good copy of a dead primary's keys, give them up so that its slots work again")
	command.Flags().BoolVar(&o.ForceFailover, "force-failover", false, "promote a dead primary's replica without an election")
	command.Flags().BoolVar(&o.Placement, "placement", false, "also fail over and reassign replicas, so that the cluster survives the loss of a host or zone")
	command.Flags().BoolVar(&o.RollBack, "roll-back", false, "undo half-done moves instead of finishing them; clients cannot see a moved key until it is back")
	choiceFlag(command, &o.Strays, "stray-keys", "what to do with keys that are on a node that does not own their slot, and may be out of date", plan.AskAboutStrays, plan.KeepStrays, plan.DiscardStrays)
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
