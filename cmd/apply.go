package cmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/apply"
)

func (a *app) applyCommand() *cobra.Command {
	var m moveFlags
	command := &cobra.Command{
		Use:   "apply PLAN [ADDR]",
		Short: "Run or resume a saved plan",
		Long: `Run a plan that --save-plan wrote, skipping what is done. It refuses a plan
for another cluster, or one that the cluster has drifted from. Without ADDR or
$CTL_ADDR it uses the addresses in the plan.`,
		Example: `  ctl rebalance 10.0.0.1:6379 --by keys --simulate --save-plan plan.json
  ctl apply plan.json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error { return a.apply(command.Context(), args, &m) },
	}
	m.register(command)
	a.changeFlags(command)
	return command
}

func (a *app) apply(ctx context.Context, args []string, m *moveFlags) error {
	content, err := a.readFile(args[0], plan.MaxSavedBytes)
	var saved plan.Saved
	if err == nil {
		saved, err = plan.ParseSaved(content)
	}
	if err != nil {
		return usagef("plan %s: %w", args[0], err).Next("make a new one with --simulate --save-plan FILE")
	}
	where := args[1:]
	if len(where) == 0 && a.env.Getenv("CTL_ADDR") == "" {
		var addrs []string
		for _, n := range saved.Nodes {
			if n.Addr.Known() && n.After > 0 { // an emptied node may have left the cluster
				addrs = append(addrs, n.Addr.String())
			}
		}
		where = []string{strings.Join(addrs, ",")}
	}
	cluster, err := a.connectToMove(ctx, where, m)
	if err != nil {
		return err
	}
	_, err = a.move(ctx, cluster, movement{
		moveFlags: m,
		planner:   func(snap *topology.Snapshot, _ slot.Set) (plan.Plan, error) { return apply.Plan(saved, snap) },
		rest:      func(migrate.Result) string { return suggest("apply "+text.Shell(args[0]), a.givenFlags()...) },
	})
	return err
}
