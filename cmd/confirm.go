package cmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/server/discover"
)

func (a *app) changeFlags(command *cobra.Command) {
	command.Flags().BoolVar(&a.simulate, "simulate", false, "show the plan and change nothing (also --dry-run)")
	command.Flags().BoolVar(&a.yes, "yes", false, "do not ask for confirmation")
}

// recheck plans again, with every check, and reports whether the plan is still the one shown.
type recheck func() (same bool, err error)

// proceed is the end of "show": it is false for a simulation, and otherwise asks. Time passes at a
// prompt, so after one the lease and the plan are checked again.
func (a *app) proceed(ctx context.Context, cluster *discover.Cluster, again recheck) (bool, error) {
	a.ui.Record(struct {
		Simulated bool `json:"simulated"`
	}{a.simulate})
	switch {
	case a.simulate:
		a.ui.Say("Simulated: nothing was changed.")
		return false, nil
	case a.yes:
		return true, nil
	case !a.canAsk():
		return false, failure.Refused.Errorf("there is no terminal to confirm on, so nothing was changed").Next("add --yes to go ahead, or --simulate to only look")
	}
	answer, err := a.ui.Ask(ctx, "Go ahead? Type yes:")
	if err != nil {
		return false, failure.Refused.Errorf("nothing was changed: %w", err).Next("add --yes to go ahead without being asked")
	}
	if !strings.EqualFold(answer, "yes") && !strings.EqualFold(answer, "y") {
		return false, failure.Refused.Errorf("declined, so nothing was changed")
	}
	if err := cluster.ConfirmLease(ctx); err != nil {
		return false, err
	}
	same, err := again()
	if err == nil && !same {
		err = errPlanChanged
	}
	return err == nil, err
}

var errPlanChanged = failure.Refused.Errorf("the cluster has changed since the plan was shown, so the plan was not run").Next("run the command again to see the new plan")

// canAsk is also true in redis-cli's spelling, where scripts pipe their answers in.
func (a *app) canAsk() bool { return a.ui.Interactive() || a.redisCLI.Load() }
