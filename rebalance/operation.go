package rebalance

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/usage"
)

// DefaultThreshold is the percent of its share that a node may be off by.
const DefaultThreshold = 2

// Operation balances a cluster.
type Operation struct {
	Options
	Metric plan.Metric
	Period time.Duration // over which a rate is measured
}

// Moves is a rebalance, with what the operator should know about it.
type Moves struct {
	operation.Moves
	Outcome   Outcome
	Threshold float64
	Dominant  []usage.HeavySlot // the first few of the outcome's
}

// Next measures the load once, so that noise cannot change the plan after a prompt.
func (o *Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	if len(done) > 0 {
		return nil, nil
	}
	if s.Listing != nil && (o.Metric != plan.BySlots || o.WeightByMaxmemory) {
		return nil, failure.Usage.Errorf("a saved CLUSTER NODES listing has no figures for keys, memory or traffic").Next("give an address instead of --topology")
	}
	o.Stored = s.Weights
	meter := usage.Meter{Cluster: s.Cluster, MaxStall: s.Moves.MaxStall, Period: o.Period, Waiting: s.Events.Waiting}
	rest := append(s.Given.Except("save-plan", "threshold"), "--threshold", "0") // what is left may be within the threshold
	var err error
	if o.Metric != plan.BySlots {
		if rest = s.Given.Except("save-plan"); o.Load == nil {
			if _, o.Load, err = meter.Weigh(ctx, o.Metric); err != nil {
				return nil, err
			}
		}
	}
	moves, err := o.Prepare(ctx, s.Prepare, advice.Run("rebalance", rest...))
	if err != nil {
		return nil, err
	}
	const mostNamed = 5
	dominant := moves.Outcome.Dominant
	moves.Dominant, _ = meter.Heavy(ctx, moves.Plan.Snapshot, dominant[:min(len(dominant), mostNamed)], o.Metric) // a slot is worth naming without its tag
	return operation.Of(moves), nil
}

// Prepare has prepare check the plan. rest is the command that finishes a run that stopped.
func (o Options) Prepare(ctx context.Context, prepare func(context.Context, migrate.Planner) (*migrate.Prepared, error), rest advice.Advice) (m *Moves, err error) {
	m = &Moves{Threshold: o.Threshold, Moves: operation.Moves{Load: o.Load, Rest: func(migrate.Result) advice.Advice { return rest }}}
	m.Plan, err = prepare(ctx, func(snap *topology.Snapshot, pinned slot.Set) (p plan.Plan, err error) {
		m.Outcome, err = o.Plan(snap, pinned)
		return m.Outcome.Plan, err
	})
	return m, err
}
