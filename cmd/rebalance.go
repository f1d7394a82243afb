package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/rebalance"
)

type rebalanceFlags struct {
	moveFlags
	rebalance.Options
	weights   []string
	weightBy  string
	metric    plan.Metric
	period    time.Duration
	confirmed *migrate.Prepared
}

const defaultThreshold = 2

func (a *app) rebalanceCommand() *cobra.Command {
	var f rebalanceFlags
	command := &cobra.Command{
		Use:   "rebalance ADDR",
		Short: "Give each primary its weighted share",
		Long: `Move the fewest slots that give each primary its share, by weight, of slots,
keys, memory or traffic. Weights default to 1, and 0 empties a node. An empty
primary takes part if it has a weight, or with --use-empty-primaries. Running
the same command again finishes an interrupted run.`,
		Example: `  ctl rebalance 10.0.0.1:6379 --use-empty-primaries
  ctl rebalance 10.0.0.1:6379 --weight 10.0.0.4:6379=2 --yes
  ctl rebalance 10.0.0.1:6379 --by memory --simulate --save-plan plan.json`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.read(a.topology != ""); err != nil {
				return err
			}
			cluster, err := a.connectToMove(command.Context(), args, &f.moveFlags)
			if err != nil {
				return err
			}
			rest := append(a.givenFlags("save-plan", "threshold"), "--threshold", "0") // what is left may be within the threshold
			if f.metric != plan.BySlots {
				rest = a.givenFlags("save-plan")
			}
			return a.rebalance(command.Context(), cluster, &f, suggest("rebalance", rest...))
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.weights, "weight", nil, "give a primary a weight, as `NODE=W`; repeatable")
	choiceFlag(command, &f.weightBy, "weight-by", "multiply each weight by", "none", "maxmemory")
	flags.BoolVar(&f.UseEmpty, "use-empty-primaries", false, "include primaries that have no slots")
	flags.Float64Var(&f.Threshold, "threshold", defaultThreshold, "do nothing if every node is within `PERCENT` of its share")
	choiceFlag(command, &f.metric, "by", "what to balance", plan.BySlots, plan.ByKeys, plan.ByMemory, plan.ByCPU, plan.ByNetwork)
	periodFlag(command, &f.period)
	f.register(command)
	f.registerSavePlan(command)
	a.topologyFlag(command)
	a.changeFlags(command)
	return command
}

func (f *rebalanceFlags) read(offline bool) (err error) {
	f.WeightByMaxmemory = f.weightBy == "maxmemory"
	switch {
	case !(f.Threshold >= 0 && f.Threshold <= 100):
		return usagef("--threshold %g is not a percentage from 0 to 100", f.Threshold).Next("give 0 for exact shares")
	case offline && (f.metric != plan.BySlots || f.WeightByMaxmemory):
		return usagef("a listing has no keys, memory or traffic to go by").Next("give an address instead of --topology")
	}
	f.Weights, err = rebalance.ParseWeights(f.weights)
	return err
}

func (a *app) rebalance(ctx context.Context, cluster *discover.Cluster, f *rebalanceFlags, rest string) (err error) {
	meter := usage.Meter{Cluster: cluster, MaxStall: f.MaxStall, Period: f.period}
	if f.metric != plan.BySlots {
		if _, f.Load, err = a.weigh(ctx, meter, f.metric); err != nil {
			return err
		}
	}
	var outcome rebalance.Outcome
	_, err = a.move(ctx, cluster, movement{
		moveFlags: &f.moveFlags, load: f.Load, confirmed: f.confirmed,
		planner: func(snap *topology.Snapshot, pinned slot.Set) (p plan.Plan, err error) {
			outcome, err = f.Plan(snap, pinned)
			return outcome.Plan, err
		},
		explain: func(p *migrate.Prepared) { a.explainRebalance(ctx, meter, p.Snapshot, f, outcome) },
		rest:    func(migrate.Result) string { return rest },
	})
	return err
}

func (a *app) explainRebalance(ctx context.Context, meter usage.Meter, snap *topology.Snapshot, f *rebalanceFlags, outcome rebalance.Outcome) {
	a.ui.Record(struct {
		LeftOut  []topology.NodeID `json:"left_out,omitempty"`
		Dominant slot.Set          `json:"dominant_slots,omitzero"`
	}{topology.IDs(outcome.LeftOut), slot.Of(outcome.Dominant...)})
	if len(outcome.LeftOut) > 0 {
		a.ui.Say("Left out for having no slots: %s. Add --use-empty-masters, or a --weight, to include an empty primary.", text.List(outcome.LeftOut))
	}
	const mostNamed = 5
	heavy, _ := profile(ctx, meter, snap, outcome.Dominant[:min(len(outcome.Dominant), mostNamed)]) // a slot is worth naming without its tag
	for _, s := range heavy {
		a.ui.Dominant(f.Load, s)
	}
	switch {
	case outcome.Uneven && len(heavy) == 0:
		a.ui.Say("Moving whole slots cannot bring every node within %g%%. ctl slots shows the heaviest.", f.Threshold)
	case outcome.Uneven || !outcome.Empty():
	case a.redisCLI.Load():
		a.ui.Line("*** No rebalancing needed! All nodes are within the %.2f%% threshold.", f.Threshold)
	default:
		a.ui.Say("Every primary that takes part is within %g%% of its share.", f.Threshold)
	}
}
