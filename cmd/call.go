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
		Long: `Run a Redis command on all nodes at once, and print each reply. ctl asks first
if the command may change something, or may block the servers as KEYS does. It
exits 1 if any node gives an error or does not answer.

Put -- before any argument that looks like one of ctl's flags.`,
		Example: `  ctl call 10.0.0.1:6379 --only-primaries DBSIZE
  ctl call 10.0.0.1:6379 --yes MEMORY PURGE`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := a.notBoth("only-primaries", "only-replicas"); err != nil {
				return err
			}
			where := args[:0]
			if len(args) > 0 && strings.Contains(args[0], ":") { // no command has one in its name
				where = args[:1]
			}
			if o.Words = args[len(where):]; len(o.Words) == 0 {
				return usagef("the command to run is missing").Next("ctl call --help")
			}
			o.ReplicasMayRefuse = a.ui.IsRedisCLI() && !o.OnlyReplicas
			return a.operate(where, toRead, o.Operation())
		},
	}
	command.Flags().BoolVar(&o.OnlyPrimaries, "only-primaries", false, "run it only on primaries")
	command.Flags().BoolVar(&o.OnlyReplicas, "only-replicas", false, "run it only on replicas")
	a.changeFlags(command)
	return command
}
