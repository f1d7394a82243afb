package cmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/verb/config"
)

func (a *app) configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Read, compare and change settings across the cluster",
		Example: `  ctl config get 10.0.0.1:6379 'maxmemory*'
  ctl config diff 10.0.0.1:6379
  ctl config set 10.0.0.1:6379 maxmemory 8gb`,
		RunE: func(*cobra.Command, []string) error {
			return usagef("config is followed by get, diff or set").Next("ctl config --help")
		},
	}
	command.AddCommand(a.configGetCommand(), a.configDiffCommand(), a.configSetCommand())
	return command
}

func (a *app) configGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "get ADDR PATTERN...",
		Short: "Show settings, and which nodes have each value",
		Long: `Show the settings that match the patterns, and which nodes have each value. ctl
masks passwords. It exits 1 if it cannot read a node, and 2 if a pattern
matches nothing.`,
		Example: `  ctl config get 10.0.0.1:6379 'maxmemory*' appendonly`,
		RunE: a.withWords(func(where, patterns []string) error {
			report, err := read(a, where, func(ctx context.Context, s *operation.Session) (config.Report, error) {
				return config.Get(ctx, s, patterns...)
			})
			if err != nil {
				return err
			}
			a.ui.Settings(report)
			return report.Gaps()
		}),
	}
}

func (a *app) configDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff ADDR",
		Short: "Show the settings on which nodes differ",
		Long: `Show the settings on which nodes differ. ctl leaves out those that are meant to
differ, such as addresses, ports and paths, and compares a setting only among
the nodes that have it. It exits 1 if it finds a difference or cannot read a
node.`,
		Example: `  ctl config diff 10.0.0.1:6379`,
		RunE: a.withNames(0, func(where, _ []string) error {
			report, err := read(a, where, config.Diff)
			if err != nil {
				return err
			}
			a.ui.Drift(report)
			return report.Verdict()
		}),
	}
}

func (a *app) configSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set ADDR NAME VALUE",
		Short: "Change a setting on every node, and save it",
		Long: `Change a setting on every node, and then save it in their configuration files.
If a node refuses the value or stops answering, ctl puts the old values back.

ctl refuses to start if a node does not answer, if each node needs its own
value (as for port), or if the value would make a node evict keys at once. Put
-- before a value that looks like one of ctl's flags.`,
		Example: `  ctl config set 10.0.0.1:6379 maxmemory 8gb
  ctl config set 10.0.0.1:6379 save '' --yes`,
		RunE: a.withNames(2, func(where, words []string) error {
			name, value := topology.Setting(strings.ToLower(words[0])), words[1]
			if config.IsSecret(name) {
				a.ui.Hide(text.Unmistakable(value)...)
			}
			if name == config.RequirePass {
				a.nextPassword = value
			}
			return a.change(where, config.Set(name, value))
		}),
	}
	a.changeFlags(command)
	return command
}
