package cmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/verb/call"
)

func (a *app) callCommand() *cobra.Command {
	var onlyPrimaries, onlyReplicas bool
	command := &cobra.Command{
		Use:   "call ADDR COMMAND [ARG...]",
		Short: "Run a command on every node",
		Long: `Run a command on all nodes at once, and print each reply. It exits 1 if any
node fails or does not answer. It asks first if the server flags the command as
writing or administrative. Put -- before arguments that look like ctl's flags.`,
		Example: `  ctl call 10.0.0.1:6379 --only-primaries DBSIZE
  ctl call 10.0.0.1:6379 --yes CONFIG SET maxmemory 8gb`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.call(command.Context(), args, func(n *topology.Node) bool {
				return (!onlyPrimaries || n.IsPrimary()) && (!onlyReplicas || n.IsReplica())
			})
		},
	}
	command.Flags().BoolVar(&onlyPrimaries, "only-primaries", false, "leave out replicas")
	command.Flags().BoolVar(&onlyReplicas, "only-replicas", false, "leave out primaries")
	command.MarkFlagsMutuallyExclusive("only-primaries", "only-replicas")
	a.changeFlags(command)
	return command
}

func (a *app) call(ctx context.Context, args []string, chosen func(*topology.Node) bool) error {
	length := len(args)
	if strings.Contains(args[0], ":") { // no command has one in its name
		length--
	}
	addr, words, err := a.address(args, max(length, 1))
	if err == nil && length == 0 {
		err = usagef("the command to run is missing").Next("ctl call --help")
	}
	if err != nil {
		return err
	}
	cluster, snap, err := a.observe(ctx, addr, toRead, discover.Views)
	if err != nil {
		return err
	}
	nodes := snap.Where(chosen)
	if a.simulate || (!a.yes && cluster.To(snap.Live()[0]).MayChange(ctx, words)) {
		// Its arguments may hold a password.
		a.ui.Say("%s would run on %s: %s.", strings.ToUpper(words[0]), text.Count(len(nodes), "node"), text.List(nodes))
		if ok, err := a.proceed(ctx, cluster, sameNodes(ctx, cluster, nodes, chosen)); !ok {
			return err
		}
	}
	if len(nodes) == 0 {
		a.ui.Notice(event.Notice{Text: "the cluster has no such node, so the command ran nowhere"})
	}
	outcomes, err := call.Run(ctx, cluster.Pool, nodes, call.Command(words))
	a.ui.Outcomes(outcomes, a.redisCLI.Load())
	return err
}
