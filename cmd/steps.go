package cmd

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

func waitFlag(command *cobra.Command, wait *time.Duration) {
	durationFlag(command.Flags(), wait, "wait", 30*time.Second, time.Second, "give the nodes this long to agree at each step")
}

func (a *app) admin(cluster *discover.Cluster, wait time.Duration) admin.Admin {
	return admin.Admin{Cluster: cluster, Wait: wait, Waiting: a.ui.Waiting}
}

// confirmSteps shows steps and asks. No steps need no asking, and may still need verifying.
func (a *app) confirmSteps(ctx context.Context, cluster *discover.Cluster, snap *topology.Snapshot, steps []plan.Step, again recheck) (bool, error) {
	a.ui.RecordSteps(steps)
	if len(steps) == 0 && !a.simulate {
		return true, nil
	}
	a.ui.Steps(snap, steps)
	return a.proceed(ctx, cluster, again)
}

// sameSteps is the recheck of steps that follow from one snapshot.
func (a *app) sameSteps(ctx context.Context, cluster *discover.Cluster, shown []plan.Step, planner func(*topology.Snapshot) ([]plan.Step, error)) recheck {
	return func() (bool, error) {
		snap, err := cluster.Snapshot(ctx, discover.Full)
		if err != nil {
			return false, err
		}
		if err := a.zones.Apply(snap); err != nil {
			return false, err
		}
		steps, err := planner(snap)
		return plan.SameSteps(steps, shown), err
	}
}

// sameNodes is the recheck of a command that runs on each of some nodes.
func sameNodes(ctx context.Context, cluster *discover.Cluster, shown []*topology.Node, chosen func(*topology.Node) bool) recheck {
	return func() (bool, error) {
		snap, err := cluster.Snapshot(ctx, discover.Views)
		return err == nil && slices.Equal(topology.IDs(snap.Where(chosen)), topology.IDs(shown)), err
	}
}
