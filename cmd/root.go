package cmd

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/ui"
)

// version is set by the release build.
var version string

// app is the state of one run.
type app struct {
	env     Env
	ui      *ui.UI
	command *cobra.Command
	started bool // past parsing, so errors are no longer about the command line's form

	context    clusterContext
	connection connectionFlags
	json       bool
	simulate   bool
	yes        bool
	topology   string
	zones      []string
	moves      migrate.Options
	savePlan   string
	wait       time.Duration
	otherSeeds []topology.Seed // nodes outside ADDR whose URLs may carry credentials

	nextPassword string // what config set makes requirepass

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

ADDR is any member: host:port or a redis:// URL, several joined by commas, or
left out for --context, $CTL_CONTEXT or $CTL_ADDR.
NODE is a node id, a unique prefix of one, or host:port.
"ctl --cluster VERB ..." takes redis-cli's own command line.

Exit codes: 0 done or healthy, 1 unhealthy or stopped part-way, 2 usage,
3 unreachable, 4 refused with nothing changed, 130 and 143 interrupted.`,
		Example: `  ctl check 10.0.0.1:6379
  ctl rebalance 10.0.0.1:6379 --weight 10.0.0.4:6379=2 --simulate`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		DisableAutoGenTag: true,
		PersistentPreRunE: a.start,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document")
	root.PersistentFlags().String("context", "", "take the cluster and its settings from the context `NAME|FILE` (default $CTL_CONTEXT)")
	a.connection.register(root.PersistentFlags())
	root.AddCommand(
		a.createCommand(), a.ensureCommand(), a.checkCommand(), a.fixCommand(), a.reshardCommand(), a.rebalanceCommand(), a.applyCommand(),
		a.infoCommand(), a.slotsCommand(), a.keyslotCommand(), a.addNodeCommand(), a.delNodeCommand(), a.failoverCommand(),
		a.rollCommand(),
		a.callCommand(), a.configCommand(), a.setTimeoutCommand(), a.backupCommand(), a.restoreCommand(), a.importCommand(), a.compareCommand(),
	)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(canonical(name)) })
	const helpWidth = "80"
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped "+helpWidth+" "))
	a.addCompletions(root)
	return root
}

func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(version, info.Main.Version), info.GoVersion, runtime.GOOS, runtime.GOARCH)
}

func (a *app) start(command *cobra.Command, args []string) error {
	a.command, a.started = command, true
	contextErr := a.loadContext(args) // reported below, in the form that --json asks for
	changes := command.Flags().Lookup("yes") != nil
	if changes {
		a.ui.ExpectChanges()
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
	if a.moves.Pipeline < 1 || a.moves.MaxStall <= 0 || a.moves.LimitKeys < 0 {
		return usagef("--pipeline and --max-stall must be more than 0, and --limit-keys cannot be negative").Next("correct the flag, or leave it out")
	}
	return nil
}
