package cmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/pace"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/ui"
)

func (a *app) slotsCommand() *cobra.Command {
	const defaultTop, mostTop = 10, 1000
	var metric plan.Metric
	var top int
	meter := usage.Meter{MaxStall: pace.DefaultStall}
	command := &cobra.Command{
		Use:   "slots ADDR",
		Short: "Show the heaviest slots, their hash tags and biggest keys",
		Example: `  ctl slots 10.0.0.1:6379 --by memory
  ctl slots 10.0.0.1:6379 --by cpu --period 30s --top 5`,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			if top < 1 || top > mostTop {
				return usagef("--top %d is not from 1 to %d", top, mostTop).Next("correct it")
			}
			addr, _, err := a.address(args, 0)
			if err == nil {
				meter.Cluster, err = a.connect(ctx, addr, toRead)
			}
			if err != nil {
				return err
			}
			snap, load, err := a.weigh(ctx, meter, metric)
			if err != nil {
				return err
			}
			heaviest := load.HeaviestFirst(slot.All())
			slots, err := profile(ctx, meter, snap, heaviest[:min(top, len(heaviest))])
			a.ui.HeavySlots(load, slots)
			return err
		},
	}
	choiceFlag(command, &metric, "by", "what to weigh", plan.ByKeys, plan.ByMemory, plan.ByCPU, plan.ByNetwork)
	command.Flags().IntVar(&top, "top", defaultTop, "show `N` slots")
	periodFlag(command, &meter.Period)
	return command
}

func periodFlag(command *cobra.Command, period *time.Duration) {
	durationFlag(command.Flags(), period, "period", 5*time.Second, time.Second, "measure cpu and network for this long")
}

func (a *app) weigh(ctx context.Context, meter usage.Meter, metric plan.Metric) (*topology.Snapshot, *plan.Load, error) {
	snap, err := meter.Cluster.Snapshot(ctx, discover.Full)
	if err != nil {
		return nil, nil, err
	}
	a.ui.Waiting(errors.New("measuring " + string(metric)))
	defer a.ui.Idle()
	load, err := meter.Load(ctx, snap, metric)
	return snap, load, err
}

// profile returns every slot, with as much as it could learn before any error.
func profile(ctx context.Context, meter usage.Meter, snap *topology.Snapshot, slots []slot.Slot) (heavy []ui.HeavySlot, err error) {
	for _, s := range slots {
		h := ui.HeavySlot{Slot: s, Owner: snap.OwnerOf(s)}
		if err == nil {
			h.Profile, err = meter.Profile(ctx, h.Owner, s)
		}
		heavy = append(heavy, h)
	}
	return heavy, err
}
