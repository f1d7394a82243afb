package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/verb/call"
)

func (a *app) setTimeoutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set-timeout ADDR TIMEOUT",
		Short: "Set cluster-node-timeout on every node",
		Long: `Set cluster-node-timeout on every node, and save it in their configuration
files. A bare number is milliseconds. It exits 1 if any node fails.`,
		Example: `  ctl set-timeout 10.0.0.1:6379 30s --yes`,
		RunE:    func(command *cobra.Command, args []string) error { return a.setTimeout(command.Context(), args) },
	}
	a.changeFlags(command)
	return command
}

func (a *app) setTimeout(ctx context.Context, args []string) error {
	const shortest = 100 * time.Millisecond
	addr, rest, err := a.address(args, 1)
	if err != nil {
		return err
	}
	timeout, err := parseDuration(rest[0], time.Millisecond)
	if err != nil || timeout < shortest {
		return usagef("%.40q is not a timeout of at least %s", rest[0], shortest).Next("give milliseconds, or a duration such as 15s")
	}
	cluster, snap, err := a.observe(ctx, addr, toChange, discover.Views)
	if err != nil {
		return err
	}
	a.ui.Say("Set cluster-node-timeout from %s to %s on %s.", snap.NodeTimeout(), timeout, text.Count(len(snap.Nodes), "node"))
	if ok, err := a.proceed(ctx, cluster, sameNodes(ctx, cluster, snap.Nodes, func(*topology.Node) bool { return true })); !ok {
		return err
	}
	outcomes, err := call.Run(ctx, cluster.Pool, snap.Nodes, call.SetTimeout(timeout))
	a.ui.Outcomes(outcomes, a.redisCLI.Load())
	failed := len(call.Failed(outcomes))
	a.redisCLILine(">>> New node timeout set. %d OK, %d ERR.", len(outcomes)-failed, failed)
	return err
}
