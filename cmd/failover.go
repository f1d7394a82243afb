package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/verb/failover"
)

func (a *app) failoverCommand() *cobra.Command {
	var evacuate string
	var wait time.Duration
	command := &cobra.Command{
		Use:   "failover ADDR [NODE]",
		Short: "Promote a replica, or move all primaries off a host or zone",
		Long: `Promote a replica that is in sync, losing no write, and wait until its old
primary follows it. With --evacuate, do that for each primary on a host or in a
zone, one at a time. For a dead primary, use ctl fix --force-failover.`,
		Example: `  ctl failover 10.0.0.1:6379 10.0.0.2:6380
  ctl failover 10.0.0.1:6379 --evacuate 10.0.0.3`,
		RunE: func(command *cobra.Command, args []string) error {
			return a.failover(command.Context(), args, evacuate, wait)
		},
	}
	command.Flags().StringVar(&evacuate, "evacuate", "", "leave no primary on this `HOST` or in this zone")
	waitFlag(command, &wait)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}

func (a *app) failover(ctx context.Context, args []string, evacuate string, wait time.Duration) error {
	named, planner := 1, failover.Promote
	if evacuate != "" {
		named, planner = 0, failover.Evacuate
	}
	addr, names, err := a.address(args, named)
	if err != nil {
		return err
	}
	cluster, snap, err := a.observe(ctx, addr, toChange, discover.Full)
	if err != nil {
		return err
	}
	name := append(names, evacuate)[0]
	steps, err := planner(snap, name)
	if err != nil {
		return err
	}
	if ok, err := a.confirmSteps(ctx, cluster, snap, steps, a.sameSteps(ctx, cluster, steps, func(snap *topology.Snapshot) ([]plan.Step, error) { return planner(snap, name) })); !ok {
		return err
	}
	if err := a.admin(cluster, wait).Run(ctx, steps); err != nil {
		return stepsStopped(err)
	}
	switch {
	case evacuate != "":
		a.ui.Done("no primary with slots is left on %s.", name)
	case len(steps) == 0:
		a.ui.Say("%s is a primary already. To replace it, name one of its replicas.", name)
	default:
		a.ui.Done("%s is the primary, and %s is in sync with it.", snap.Name(steps[0].Node), snap.Name(steps[0].Peer))
	}
	return nil
}
