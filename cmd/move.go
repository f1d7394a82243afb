package cmd

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/pace"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/ui"
)

// moveFlags is the flags of every command that moves slots.
type moveFlags struct {
	migrate.Options
	savePlan string
}

func (m *moveFlags) register(command *cobra.Command) {
	const defaultPipeline = 1000
	flags := command.Flags()
	choiceFlag(command, &m.Engine, "engine", "how slots move", migrate.Auto, migrate.Classic, migrate.Atomic)
	flags.IntVar(&m.Pipeline, "pipeline", defaultPipeline, "put at most `N` keys in one MIGRATE")
	durationFlag(flags, &m.Timeout, "timeout", 0, time.Millisecond, "let a source wait this long for its target; a bare number is milliseconds (default 3/4 of cluster-node-timeout)")
	durationFlag(flags, &m.MaxStall, "max-stall", pace.DefaultStall, time.Millisecond, "size each round trip to hold a server about this long")
	flags.Int64Var(&m.LimitKeys, "limit-keys", 0, "move at most `N` keys a second")
	flags.Var(size{&m.LimitBytes}, "limit-bytes", "move at most this much a second, such as 50MB")
	flags.StringVar(&m.RescueDir, "rescue-dir", ".", "save the losing copies of duplicate keys in `DIR`")
}

func (m *moveFlags) registerSavePlan(command *cobra.Command) {
	command.Flags().StringVar(&m.savePlan, "save-plan", "", "write the plan to `FILE`, for ctl apply")
}

func (m *moveFlags) validate() error {
	if m.Pipeline < 1 || m.MaxStall <= 0 || m.LimitKeys < 0 {
		return usagef("--pipeline and --max-stall must be more than 0, and --limit-keys cannot be negative").Next("correct the flag, or leave it out")
	}
	return nil
}

func (a *app) mover(cluster *discover.Cluster, m *moveFlags) migrate.Mover {
	return migrate.Mover{Cluster: cluster, Events: a.ui, Options: m.Options, ReadOnly: a.simulate}
}

// movement is what differs between the commands that move slots.
type movement struct {
	*moveFlags
	planner migrate.Planner
	load    *plan.Load
	// confirmed is a plan that was agreed to earlier, which this one must match. It may be nil.
	confirmed *migrate.Prepared
	// explain adds to the shown plan. It may be nil.
	explain func(*migrate.Prepared)
	// rest is the command that finishes a run that stopped.
	rest func(migrate.Result) string
}

// move takes the usual path: observe, plan, show, confirm, execute, verify. cluster is nil offline.
// It reports whether the plan has been carried out, which an empty one always has.
func (a *app) move(ctx context.Context, cluster *discover.Cluster, m movement) (bool, error) {
	mover := a.mover(cluster, m.moveFlags)
	p, err := a.prepare(ctx, mover, m.planner)
	if err != nil {
		if failure.KindOf(err) == failure.Refused {
			a.redisCLILine("*** Please fix your cluster problems before resharding")
		}
		return false, err
	}
	if m.confirmed != nil && !p.Plan.Same(m.confirmed.Plan) {
		return false, errPlanChanged
	}
	a.ui.Plan(p, m.load)
	if m.explain != nil {
		m.explain(p)
	}
	if err := a.savePlan(m.savePlan, ui.DocumentOf(p, m.load)); err != nil {
		return false, err
	}
	if p.Empty() {
		a.ui.Say("Nothing to move.")
		return true, nil
	}
	again := func() (_ bool, err error) {
		shown := p
		p, err = mover.Prepare(ctx, m.planner)
		return err == nil && p.Same(shown), err
	}
	if ok, err := a.proceed(ctx, cluster, again); !ok {
		return false, err
	}
	result, err := mover.Run(ctx, p)
	a.ui.Result(result, err == nil)
	if err != nil {
		return false, stopped(err, m.rest(result))
	}
	return true, nil
}

func (a *app) prepare(ctx context.Context, mover migrate.Mover, planner migrate.Planner) (*migrate.Prepared, error) {
	if mover.Cluster != nil {
		return mover.Prepare(ctx, planner)
	}
	snap, err := a.listing()
	if err != nil {
		return nil, err
	}
	return migrate.PrepareOffline(snap, planner)
}

// connectToMove returns no cluster for --topology, which can only simulate.
func (a *app) connectToMove(ctx context.Context, args []string, m *moveFlags) (*discover.Cluster, error) {
	addr, _, err := a.address(args, 0)
	if err = cmp.Or(err, m.validate()); err != nil {
		return nil, err
	}
	if a.topology != "" {
		if a.yes && !a.simulate {
			return nil, usagef("--topology only plans, so --yes has nothing to confirm").Next("use --simulate, with --save-plan to run the plan later")
		}
		a.simulate = true
		return nil, nil
	}
	cluster, err := a.connect(ctx, addr, toChange)
	if err != nil {
		return nil, err
	}
	return cluster, a.redisCLICheck(ctx, cluster)
}
