package cmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/admin"
	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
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

// stepsStopped explains a failure in the middle of membership changes, all of which can be resumed.
func stepsStopped(err error) error {
	if err == nil {
		return nil
	}
	advice := "mend that, then run the same command again: it continues where it stopped"
	if _, blind := errors.AsType[*admin.Disagreement](err); blind {
		advice = "check that each node can reach the others' cluster bus ports (client port + 10000 unless set) and, with TLS, " +
			"that their certificates also allow client use; then run the same command again"
	}
	return failure.Incomplete.Errorf("%w", err).Next("%s", advice)
}
