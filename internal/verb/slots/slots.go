// Package slots finds the heaviest slots.
package slots

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/pace"
)

// Options is what to weigh.
type Options struct {
	Metric plan.Metric
	Top    int
	Period time.Duration // over which a rate is measured
}

// Report is the heaviest slots, heaviest first.
type Report struct {
	Load  *plan.Load
	Slots []usage.HeavySlot
}

// Run returns a report along with an error if only the look into the slots failed.
func (o Options) Run(ctx context.Context, s *operation.Session) (*Report, error) {
	meter := usage.Meter{Cluster: s.Cluster, MaxStall: pace.DefaultStall, Period: o.Period, Waiting: s.Events.Waiting}
	snap, load, err := meter.Weigh(ctx, o.Metric)
	if err != nil {
		return nil, err
	}
	heaviest := load.HeaviestFirst(slot.All())
	slots, err := meter.Heavy(ctx, snap, heaviest[:min(o.Top, len(heaviest))], o.Metric)
	return &Report{load, slots}, err
}
