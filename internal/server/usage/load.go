package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Meter weighs every slot of a cluster.
type Meter struct {
	Cluster  *discover.Cluster
	MaxStall time.Duration
	Period   time.Duration // over which rates are measured
	Waiting  func(reason error)
}

// Weigh reads the cluster, and weighs its slots.
func (m Meter) Weigh(ctx context.Context, metric plan.Metric) (*topology.Snapshot, *plan.Load, error) {
	snap, err := m.Cluster.Snapshot(ctx, discover.Full)
	if err != nil {
		return nil, nil, err
	}
	m.Waiting(fmt.Errorf("measuring %s", metric))
	load, err := m.load(ctx, snap, metric)
	return snap, load, err
}

// load needs a full snapshot in which every owner answered.
func (m Meter) load(ctx context.Context, snap *topology.Snapshot, metric plan.Metric) (*plan.Load, error) {
	for _, n := range snap.Owners() {
		if !n.Live() {
			return nil, failure.Refused.Errorf("%s %s, so its slots cannot be measured", n, n.Fault.Detail).Run("check")
		}
		if err := guard.RequireAllowed(n, topology.CheckKeys); err != nil {
			return nil, err
		}
	}
	load := &plan.Load{Metric: metric}
	// Each node writes only to its own slots, so the workers share the arrays.
	onEach := func(measure func(context.Context, *topology.Node, *plan.Load) error) error {
		return cmp.Or(wait.All(snap.Owners(), func(n *topology.Node) error { return measure(ctx, n, load) })...)
	}
	var err error
	switch metric {
	case plan.ByMemory:
		// One method for all nodes, or the difference between the methods would look like skew.
		if err = onEach(m.reportedMemory); errors.Is(err, node.ErrNoStat) || node.IsUnavailable(err) {
			load = &plan.Load{Metric: metric, Estimated: true}
			err = onEach(m.sampledMemory)
		}
	case plan.ByCPU, plan.ByNetwork:
		err = onEach(m.rates)
	default:
		err = onEach(countKeys)
	}
	if err != nil && failure.KindOf(err) == failure.Incomplete {
		err = failure.Refused.Wrap(err)
	}
	return load, err
}

func countKeys(_ context.Context, n *topology.Node, load *plan.Load) error {
	for s := range n.Slots.Each() {
		load.Cost[s] = float64(n.SlotKeys[s])
	}
	return nil
}

func (m Meter) reportedMemory(ctx context.Context, n *topology.Node, load *plan.Load) error {
	stats, err := m.Cluster.To(n).SlotStats(ctx, node.StatMemory)
	for s := range n.Slots.Each() {
		load.Cost[s] = float64(stats[s])
	}
	return err
}

func (m Meter) sampledMemory(ctx context.Context, n *topology.Node, load *plan.Load) error {
	const keysPerNode, tableBytesPerKey = 1 << 20, 12 // MEMORY USAGE leaves out the table of keys
	survey, err := m.reader(ctx, n).Survey(ctx, m.Cluster.To(n), n, n.Slots, keysPerNode)
	for s, c := range survey {
		load.Cost[s], load.Variance[s] = float64(c.Bytes+c.Keys*tableBytesPerKey), c.Variance
	}
	return err
}

func (m Meter) reader(ctx context.Context, n *topology.Node) *Reader {
	return NewReader(m.MaxStall, m.Cluster.To(n).Delay(ctx), n.Memory)
}

// rates reads the counters several times, so that the spread between intervals shows the noise.
func (m Meter) rates(ctx context.Context, n *topology.Node, load *plan.Load) error {
	const intervals = 5
	stats := []node.Stat{node.StatCPU}
	if load.Metric == plan.ByNetwork {
		stats = []node.Stat{node.StatNetworkIn, node.StatNetworkOut}
	}
	var last map[slot.Slot]int64
	var lastAt time.Time
	for i := range intervals + 1 {
		if i > 0 {
			if err := wait.Sleep(ctx, m.Period/intervals); err != nil {
				return err
			}
		}
		now, err := m.Cluster.To(n).SlotStats(ctx, stats...)
		if err != nil {
			return explainMissingRate(n, load.Metric, err)
		}
		seconds := time.Since(lastAt).Seconds()
		for s := range n.Slots.Each() {
			if rate := float64(max(now[s]-last[s], 0)) / seconds; i > 0 {
				load.Cost[s] += rate / intervals
				load.Variance[s] += rate * rate / intervals
			}
		}
		last, lastAt = now, time.Now()
	}
	for s := range n.Slots.Each() {
		load.Variance[s] = max(load.Variance[s]-load.Cost[s]*load.Cost[s], 0) / (intervals - 1)
	}
	return nil
}

func explainMissingRate(n *topology.Node, metric plan.Metric, err error) error {
	switch {
	case node.IsUnsupported(err):
		return failure.Refused.Errorf("%s (%s) cannot measure %s by slot", n, n.Server, metric).
			Next("that needs Redis 8.2 or Valkey 8.0 with cluster-slot-stats-enabled yes; --by keys and --by memory work here")
	case errors.Is(err, node.ErrNoStat):
		value := "yes"
		if n.Dialect == topology.RedisAtomic {
			value = "cpu net" // there, yes includes memory, which only a restart can turn on
		}
		return failure.Refused.Errorf("%s is not measuring %s by slot", n, metric).
			Run("call", "CONFIG", "SET", "cluster-slot-stats-enabled", value)
	}
	return err
}
