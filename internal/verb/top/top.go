// Package top samples a cluster again and again. It never writes.
package top

import (
	"context"
	"maps"
	"time"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// Options is how often to sample.
type Options struct {
	Interval time.Duration
	Count    int // 0 for no end
	Ignore   []health.Code
}

// Sample is the cluster at one moment.
type Sample struct {
	Time time.Time
	// Err is set, and nothing below it, if no node answered.
	Err         error
	Snapshot    *topology.Snapshot
	Nodes       []figures.Node
	Moves       []Move
	Findings    health.Findings
	Skipped     []topology.Check
	Unconfirmed int // findings that have not yet lasted long enough to count
}

// Run passes samples to show until it has Count of them, show fails, or ctx ends. It outlasts an
// outage of the whole cluster, unless that takes in the first sample or the last.
func (o Options) Run(ctx context.Context, s *operation.Session, show func(Sample) error) error {
	sampler := sampler{cluster: s.Cluster, watch: s.Cluster.Watch(), zones: s.Zones, ignore: o.Ignore}
	ticker := time.NewTicker(o.Interval)
	defer ticker.Stop()
	for taken := 1; ; taken++ {
		sample := sampler.take(ctx)
		isLast := taken == o.Count
		if sample.Err != nil && (taken == 1 || isLast || ctx.Err() != nil || failure.KindOf(sample.Err) == failure.Usage) {
			return sample.Err
		}
		if err := show(sample); err != nil || isLast {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sampler holds what one sample needs from those before it.
type sampler struct {
	cluster  *discover.Cluster
	watch    *discover.Watch
	zones    placement.Zones
	ignore   []health.Code
	earlier  *topology.Snapshot
	suspects health.Suspects

	announced   slot.Set // by another ctl, as the slots that it is moving
	announcedAt time.Time
}

func (s *sampler) take(ctx context.Context) Sample {
	snap, err := s.watch.Snapshot(ctx)
	if err != nil {
		return Sample{Time: time.Now(), Err: err}
	}
	now, found := time.Now(), health.Examine(snap)
	confirmed := s.suspects.Confirm(found, now, func(c health.Code) bool { return c.MayPass() || c == health.OpenSlot })
	unconfirmed := len(found) - len(confirmed)
	if len(confirmed.With(health.OpenSlot)) > 0 {
		confirmed = check.Excuse(confirmed, s.announcedSlots(ctx, snap), "")
	}
	// These two only repeat the moves.
	confirmed = confirmed.Where(func(f health.Finding) bool {
		return f.Code != health.RunInProgress && f.Code != health.RunningMigration
	})
	report, err := check.Judge(snap, confirmed, check.Options{Zones: s.zones, Ignore: s.ignore})
	if err != nil {
		return Sample{Time: now, Err: err}
	}
	sample := Sample{
		Time: now, Snapshot: snap, Nodes: figures.Of(snap, s.earlier), Moves: movesIn(snap, s.earlier),
		Findings: report.Findings, Skipped: report.Skipped, Unconfirmed: unconfirmed,
	}
	if s.earlier == nil {
		s.zones = lenient(s.zones)
	}
	s.earlier = snap
	return sample
}

// announcedSlots asks seldom, since CLIENT LIST is slow on a node with many clients.
func (s *sampler) announcedSlots(ctx context.Context, snap *topology.Snapshot) slot.Set {
	const every, patience = 10 * time.Second, 500 * time.Millisecond
	if time.Since(s.announcedAt) >= every {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		s.announced, _ = s.cluster.Moving(ctx, snap.LivePrimaries())
		s.announcedAt = time.Now()
	}
	return s.announced
}

// lenient lets a node that has been given a zone leave the cluster.
func lenient(z placement.Zones) placement.Zones {
	all := map[string]string{}
	maps.Copy(all, z.Stored)
	maps.Copy(all, z.Given)
	return placement.Zones{Stored: all, Note: func(string) {}}
}
