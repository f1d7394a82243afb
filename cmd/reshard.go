package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/reshard"
)

func (a *app) reshardCommand() *cobra.Command {
	var o reshard.Options
	command := &cobra.Command{
		Use:   "reshard ADDR",
		Short: "Move slots to one primary",
		Long: `Move slots to one primary: either a number of them (--slots) or the ones that
you name (--range). On a terminal, ctl asks for what you leave out.

If a run with --range stops part-way, run the same command again. With --slots,
a second run would move that many more, so use the command that ctl prints.`,
		Example: `  ctl reshard 10.0.0.1:6379 --to 10.0.0.4:6379 --slots 1000
  ctl reshard 10.0.0.1:6379 --to 3f9a --range 0-99,200 --yes`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := a.notBoth("slots", "range"); err != nil {
				return err
			}
			switch {
			case command.Flags().Changed("from") && len(o.From) == 0:
				return usagef("--from is empty").Next("name nodes, or say all")
			case (o.To == "" || o.LacksAmount()) && (!a.ui.CanAsk() || a.topology == "-"):
				return usagef("reshard needs --to, and --slots or --range").Next("ctl reshard --help")
			}
			s, err := a.open(args, toChange)
			if err == nil {
				err = a.ui.AskForReshard(command.Context(), s, &o, a.yes)
			}
			if err != nil {
				return err
			}
			o.RedisCLI = a.redisCLIChoices()
			return a.run(s, o.Operation())
		},
	}
	command.Flags().StringVar(&o.To, "to", "", "the `NODE` that receives the slots")
	command.Flags().StringSliceVar(&o.From, "from", nil, "the `NODES` that give slots, joined by commas (default all other primaries)")
	countFlag(command, &o.Count, "slots", 0, 1, slot.Count, "move exactly `N` slots")
	command.Flags().Var(slotSet{&o.Range}, "range", "move these `SLOTS`, such as 0-99,200")
	a.moveFlags(command)
	a.savePlanFlag(command)
	a.topologyFlag(command)
	a.changeFlags(command)
	return command
}
