package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

func (a *app) createCommand() *cobra.Command {
	var replicas int
	var wait time.Duration
	command := &cobra.Command{
		Use:   "create ADDR...",
		Short: "Form a cluster from empty nodes",
		Long: `Form a cluster from empty nodes. Slots are split evenly, primaries are spread
over zones and hosts, and replicas are kept away from their primaries. It
returns when every node serves and every replica is in sync. Run it again to
continue after a failure.`,
		Example: `  ctl create 10.0.0.{1,2,3}:6379
  ctl create 10.0.0.{1,2,3}:{6379,6380} --replicas 1 --yes`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.create(command.Context(), args, replicas, wait)
		},
	}
	command.Flags().IntVar(&replicas, "replicas", 0, "give each primary `N` replicas")
	waitFlag(command, &wait)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}

func (a *app) create(ctx context.Context, args []string, replicas int, wait time.Duration) error {
	if replicas < 0 || replicas >= slot.Count {
		return usagef("--replicas %d is not a number of replicas", replicas).Next("give 0 or more")
	}
	var seeds []topology.Seed
	var addrs []topology.Addr
	for _, arg := range args {
		more, err := parseSeeds(arg)
		if err != nil {
			return err
		}
		for _, seed := range more {
			seeds, addrs = append(seeds, seed), append(addrs, seed.Addr)
		}
	}
	cluster, err := a.dial(ctx, seeds, toChange)
	if err != nil {
		return err
	}
	form := func() (create.Formation, error) {
		nodes, err := a.examine(ctx, cluster, addrs)
		if err != nil {
			return create.Formation{}, err
		}
		if err := a.zones.Apply(topology.NewSnapshot(nodes)); err != nil {
			return create.Formation{}, err
		}
		return create.Plan(nodes, replicas)
	}
	formation, err := form()
	if err != nil {
		return err
	}
	a.ui.Formation(formation.Shards, formation.Layout)
	a.ui.RecordSteps(formation.Steps)
	for _, warning := range formation.Warnings() {
		a.ui.Notice(event.Notice{Text: warning})
	}
	if len(formation.Steps) > 0 || a.simulate {
		again := func() (bool, error) {
			now, err := form()
			return plan.SameSteps(now.Steps, formation.Steps), err
		}
		if ok, err := a.proceed(ctx, cluster, again); !ok {
			return err
		}
	}
	if err := create.Run(ctx, a.admin(cluster, wait), formation); err != nil {
		return stepsStopped(err)
	}
	a.ui.Done("the cluster of %s is ready.", text.Count(len(addrs), "node"))
	return a.redisCLICheck(ctx, cluster)
}
