package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/admin"
	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/topology"
)

func waitFlag(command *cobra.Command, wait *time.Duration) {
	durationFlag(command.Flags(), wait, "wait", 30*time.Second, time.Second, "give the nodes this long to agree at each step")
}

func (a *app) admin(cluster *discover.Cluster, wait time.Duration) admin.Admin {
	return admin.Admin{Cluster: cluster, Wait: wait, Waiting: a.ui.Waiting}
}

// confirmSteps shows steps and asks. No steps need no asking, and may still need verifying.
func (a *app) confirmSteps(ctx context.Context, snap *topology.Snapshot, steps []plan.Step) (bool, error) {
	a.ui.RecordSteps(steps)
	if len(steps) == 0 && !a.simulate {
		return true, nil
	}
	a.ui.Steps(snap, steps)
	return a.proceed(ctx)
}
