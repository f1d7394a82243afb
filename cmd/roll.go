package cmd

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/roll"
)

func (a *app) rollCommand() *cobra.Command {
	var options roll.Options
	var startedBefore string
	var limit time.Duration // apart from a.wait, whose default all commands share
	command := &cobra.Command{
		Use:   "roll ADDR --exec COMMAND",
		Short: "Restart or upgrade every node, one at a time",
		Long: `Restart every node with your COMMAND, one node at a time, replicas first. ctl
fails over each primary before its restart, and makes it the primary again
afterwards. It goes on to the next node only when this one is a new process
with the same id, it is in sync, and the cluster is healthy.

ctl runs COMMAND in sh on this machine, with CTL_NODE_HOST, CTL_NODE_PORT and
CTL_NODE_ID set, so put it in single quotes. COMMAND has no terminal, and its
output goes to standard error.

ctl stops at the first failure, and prints the command that continues the run.`,
		Example: `  ctl roll 10.0.0.1:6379 --exec 'ssh "$CTL_NODE_HOST" systemctl restart redis'`,
		RunE: a.withNames(0, func(where, _ []string) (err error) {
			if strings.TrimSpace(options.Command.Text) == "" {
				return usagef("roll needs --exec").Next("give the command that restarts the node at $CTL_NODE_HOST and $CTL_NODE_PORT")
			}
			if options.Command.Timeout <= 0 || limit <= 0 {
				return usagef("--exec-timeout and --wait must be more than 0").Next("give a duration such as 10m")
			}
			if a.isGiven("started-before") {
				if options.StartedBefore, err = time.Parse(time.RFC3339, startedBefore); err != nil {
					return usagef("--started-before %.80q is not a time", startedBefore).Next("write it as in 2027-01-02T15:04:05Z")
				}
			}
			a.wait, options.Command.Output = limit, a.ui.Stderr()
			s, err := a.open(where, toChange)
			if err != nil {
				return err
			}
			a.ui.Hide(secretsInShell(options.Command.Text, s.Cluster.Password)...)
			return a.run(s, roll.Operation(options))
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Command.Text, "exec", "", "restart one node with this shell `COMMAND`")
	durationFlag(flags, &options.Command.Timeout, "exec-timeout", 10*time.Minute, time.Second, "stop the command, and the run, if it takes longer than this")
	durationFlag(flags, &limit, "wait", 10*time.Minute, time.Second, "wait this long for a node to come back, and as long again for it to sync; without this flag, the old process must end within 30s")
	flags.BoolVar(&options.AcceptDowntime, "accept-downtime", false, "also restart primaries that have no replica, if they keep their data on disk")
	flags.StringVar(&startedBefore, "started-before", "", "restart only nodes that started before `TIME`, such as 2027-01-02T15:04:05Z")
	flags.StringSliceVar(&options.Primaries, "primaries", nil, "end with these `NODES` as the primaries of their shards (default: the current primaries)")
	a.changeFlags(command)
	return command
}
