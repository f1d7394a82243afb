package cmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/delnode"
)

func (a *app) delNodeCommand() *cobra.Command {
	var o delnode.Operation
	command := &cobra.Command{
		Use:   "del-node ADDR NODE[,NODE...]",
		Short: "Remove nodes, dead or alive",
		Long: `Remove a node, and have the other nodes forget it. If the node is alive, ctl
resets it and leaves it running. Its replicas go to other primaries.

ctl refuses a node that has slots, unless you add --drain, which first moves
them to the primaries that have the fewest.

To remove several nodes, join them with commas. ctl then moves no slot or
replica to a node that is also leaving.`,
		Example: `  ctl del-node 10.0.0.1:6379 10.0.0.4:6379 --drain
  ctl del-node 10.0.0.1:6379 3f9a0c12,77b01e5d --yes`,
		RunE: a.withNames(1, func(where, names []string) error {
			for name := range strings.SplitSeq(names[0], ",") {
				o.Names = append(o.Names, strings.TrimSpace(name))
			}
			if len(where) == 1 && cmp.Or(a.defaultAddress(), a.env.Getenv("CTL_CONTEXT")) != "" { // with a default cluster, both words may have been meant as nodes
				if seed, err := topology.ParseSeed(where[0]); err == nil {
					o.Ambiguous = seed.Addr
				}
			}
			return a.change(where, o)
		}),
	}
	command.Flags().BoolVar(&o.Drain, "drain", false, "move the node's slots away first")
	command.Flags().BoolVar(&o.UseEmpty, "use-empty-primaries", false, "let --drain move slots to primaries that have none")
	a.moveFlags(command)
	a.waitFlag(command)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}
