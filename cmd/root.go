package cmd

import (
	"cmp"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/ui"
)

// app is the state of one run.
type app struct {
	env     Env
	ui      *ui.UI
	command *cobra.Command
	started bool // past parsing, so errors are no longer about the command line's form

	context    clusterContext
	connection connectionFlags
	json       bool
	output     outputFormat
	quiet      bool
	cache      bool
	simulate   bool
	yes        bool
	topology   string
	zones      []string
	moves      migrate.Options
	savePlan   string
	wait       time.Duration
	otherSeeds []topology.Seed // nodes outside ADDR whose URLs may carry credentials

	caches       topology.Caches // without --cache
	nextPassword string          // what config set makes requirepass

	mu    sync.Mutex
	pools []*node.Pool
}

// Tree is the command tree, for generating documentation.
func Tree() *cobra.Command { return (&app{}).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ctl",
		Short: "Create, check, repair and rebalance Redis and Valkey clusters",
		Long: `Create, check, repair and rebalance Redis and Valkey clusters.

ADDR is the address of any node, as host:port or a redis:// URL. Join several
with commas, or leave ADDR out and use --context, $CTL_CONTEXT or $CTL_ADDR.
NODE is a node's host:port, its id, or the start of its id.
ctl also accepts redis-cli's command line, as in "ctl --cluster check ADDR".

Exit codes: 0 done or healthy, 1 unhealthy or stopped part-way, 2 wrong usage,
3 cannot connect, 4 refused with nothing changed, 130 and 143 interrupted.`,
		Example: `  ctl check 10.0.0.1:6379
  ctl rebalance 10.0.0.1:6379 --weight 10.0.0.4:6379=2 --simulate`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		DisableAutoGenTag: true,
		PersistentPreRunE: a.start,

		SuggestionsMinimumDistance: 2,
	}
	root.Flags().BoolP("version", "v", false, "print the version of ctl")
	a.globalFlags(root)
	root.AddCommand(
		a.createCommand(), a.ensureCommand(), a.checkCommand(), a.fixCommand(), a.reshardCommand(), a.rebalanceCommand(), a.applyCommand(),
		a.infoCommand(), a.topCommand(), a.slotsCommand(), a.keyslotCommand(), a.addNodeCommand(), a.delNodeCommand(), a.failoverCommand(),
		a.rollCommand(),
		a.callCommand(), a.configCommand(), a.setTimeoutCommand(), a.backupCommand(), a.restoreCommand(), a.importCommand(), a.compareCommand(),
	)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(canonical(name)) })
	root.AddCommand(a.versionCommand(), connectingTopic(root))
	groupCommands(root)
	root.SetUsageFunc(writeUsage)
	root.SetFlagErrorFunc(a.flagMistake)
	a.addCompletions(root)
	return root
}

func (a *app) start(command *cobra.Command, args []string) error {
	a.command, a.started = command, true
	contextErr := a.loadContext(args) // reported below, in the form that --json asks for
	changes := command.Flags().Lookup("yes") != nil
	if changes {
		a.ui.ExpectChanges()
	}
	if a.quiet {
		a.ui.BeQuiet()
	}
	if command.Flag("output").Changed && !a.isGiven("json") {
		a.json = a.output == jsonOutput
	}
	if a.json {
		a.ui.UseJSON(changes && !a.yes && !a.simulate && a.ui.Interactive())
	}
	return cmp.Or(contextErr, a.checkLimits())
}

func (a *app) checkLimits() error {
	if a.connection.timeout <= 0 {
		return usagef("--connect-timeout must be more than 0").Next("give a duration such as 3s")
	}
	switch {
	case a.moves.Pipeline < 1:
		return usagef("--pipeline must be more than 0").Next("give a number of keys, or leave it out")
	case a.moves.MaxStall <= 0:
		return usagef("--max-stall must be more than 0").Next("give a duration such as 10ms")
	case a.moves.LimitKeys < 0:
		return usagef("--limit-keys cannot be negative").Next("give a number of keys, or leave it out")
	}
	return nil
}
