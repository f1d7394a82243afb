package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/model/plan"
)

func (a *app) fixCommand() *cobra.Command {
	var o fix.Operation
	command := &cobra.Command{
		Use:   "fix ADDR",
		Short: "Repair what check finds",
		Long: `Finish half-moved slots, bring stranded keys home, cover uncovered slots,
re-introduce nodes and forget ghosts. Of two copies of a key, the one that
clients see wins, and the other is saved to a file first. A real run exits 1 if
an error remains that it was not asked to leave.`,
		Example: `  ctl fix 10.0.0.1:6379 --simulate
  ctl fix 10.0.1.1:6379,10.0.1.2:6379,10.0.1.3:6379   # after new addresses
  ctl fix 10.0.0.1:6379 --force-failover`,
		RunE: func(_ *cobra.Command, args []string) error {
			o.RedisCLI = a.ui.IsRedisCLI()
			return a.change(args, &o)
		},
	}
	command.Flags().BoolVar(&o.AcceptDataLoss, "accept-data-loss", false, "give away the slots of a shard that is gone, losing its keys")
	command.Flags().BoolVar(&o.ForceFailover, "force-failover", false, "promote a dead primary's replica without an election")
	command.Flags().BoolVar(&o.Placement, "placement", false, "also fail over and move replicas, to survive losing a host or zone")
	command.Flags().BoolVar(&o.RollBack, "roll-back", false, "undo half-done moves instead of finishing them; their keys read as missing meanwhile")
	choiceFlag(command, &o.Strays, "stray-keys", "what to do with keys that may be stale copies", plan.AskAboutStrays, plan.KeepStrays, plan.DiscardStrays)
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
