package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/call"
)

func (a *app) callCommand() *cobra.Command {
	var o call.Options
	command := &cobra.Command{
		Use:   "call ADDR COMMAND [ARG...]",
		Short: "Run a command on every node",
		Long: `Run a command on all nodes at once, and print each reply. It exits 1 if any
node fails or does not answer. It asks first unless the command only reads and
is quick. Put -- before arguments that look like ctl's flags.`,
		Example: `  ctl call 10.0.0.1:6379 --only-primaries DBSIZE
  ctl call 10.0.0.1:6379 --yes MEMORY PURGE`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			where := args[:0]
			if strings.Contains(args[0], ":") { // no command has one in its name
				where = args[:1]
			}
			if o.Words = args[len(where):]; len(o.Words) == 0 {
				return usagef("the command to run is missing").Next("ctl call --help")
			}
			o.ReplicasMayRefuse = a.ui.IsRedisCLI() && !o.OnlyReplicas
			return a.operate(where, toRead, o.Operation())
		},
	}
	command.Flags().BoolVar(&o.OnlyPrimaries, "only-primaries", false, "leave out replicas")
	command.Flags().BoolVar(&o.OnlyReplicas, "only-replicas", false, "leave out primaries")
	command.MarkFlagsMutuallyExclusive("only-primaries", "only-replicas")
	a.changeFlags(command)
	return command
}
