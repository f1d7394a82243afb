package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/call"
)

func (a *app) setTimeoutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set-timeout ADDR TIMEOUT",
		Short: "Set cluster-node-timeout on every node",
		Long: `Set cluster-node-timeout on every node, and save it in their configuration
files. TIMEOUT is a duration such as 30s, or a number of milliseconds. ctl
exits 1 if this fails on any node.`,
		Example: `  ctl set-timeout 10.0.0.1:6379 30s --yes`,
		RunE: a.withNames(1, func(where, names []string) error {
			const shortest = 100 * time.Millisecond
			timeout, err := parseDuration(names[0], time.Millisecond)
			if err != nil || timeout < shortest {
				return usagef("%.40q is not a timeout of at least %s", names[0], shortest).Next("give milliseconds, or a duration such as 15s")
			}
			return a.change(where, call.SetTimeout(timeout))
		}),
	}
	a.changeFlags(command)
	return command
}
