package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/delnode"
)

func (a *app) delNodeCommand() *cobra.Command {
	var o delnode.Operation
	command := &cobra.Command{
		Use:   "del-node ADDR NODE",
		Short: "Remove a node, dead or alive",
		Long: `Remove a node and have every member forget it. A live one is reset and left
running; its replicas get other primaries. A node with slots is refused, unless
--drain first moves them to the primaries that have fewest.`,
		Example: `  ctl del-node 10.0.0.1:6379 10.0.0.4:6379 --drain
  ctl del-node 10.0.0.1:6379 3f9a0c12 --yes`,
		RunE: a.withNames(1, func(where, names []string) error {
			o.Name = names[0]
			return a.change(where, o)
		}),
	}
	command.Flags().BoolVar(&o.Drain, "drain", false, "move the node's slots away first")
	command.Flags().BoolVar(&o.UseEmpty, "use-empty-primaries", false, "let --drain use primaries that have no slots")
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
