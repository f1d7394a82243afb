package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// side is one of the two things that are compared.
type side struct {
	name    string
	cluster *discover.Cluster
	snap    *topology.Snapshot // nil for a standalone server
	servers []*server
	owners  [slot.Count]*server
}

func openSource(ctx context.Context, c *discover.Cluster, addr topology.Addr) (*side, error) {
	const name = "the source"
	only, err := openServer(ctx, c.At(addr, ""))
	switch {
	case err != nil:
		return nil, failure.Unreachable.Errorf("the source %s %s", addr, c.FaultOf(err).Detail).
			Next("check --with, and give its credentials with --with-user and --with-pass-file")
	case only.vitals.Clustered:
		return openCluster(ctx, name, c)
	}
	s := &side{name: name, servers: []*server{only}}
	for x := range s.owners {
		s.owners[x] = only
	}
	return s, nil
}

func openCluster(ctx context.Context, name string, c *discover.Cluster) (*side, error) {
	snap, findings, err := c.Diagnose(ctx, discover.Full)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s := &side{name: name, cluster: c, snap: snap}
	if reason := whyUnreadable(snap, findings); reason != "" {
		return nil, failure.Refused.Errorf("not every key of %s can be read: %s", name, reason).Next("compare again once ctl check passes on %s", name)
	}
	for _, n := range snap.Owners() {
		owner, err := openServer(ctx, c.To(n))
		if err != nil {
			return nil, failure.Refused.Errorf("cannot read %s: %w", name, err).Next("see that the node is up, and that the user is allowed INFO")
		}
		s.servers = append(s.servers, owner)
		for _, x := range n.Slots.List() {
			s.owners[x] = owner
		}
	}
	if x := slices.Index(s.owners[:], nil); x >= 0 {
		return nil, failure.Refused.Errorf("slot %d of %s has no owner", x, name).Next("compare again once ctl check passes on %s", name)
	}
	return s, nil
}

// whyUnreadable is empty if each key is on the one node that serves its slot.
func whyUnreadable(snap *topology.Snapshot, findings health.Findings) string {
	for _, n := range snap.Owners() {
		if !n.Live() {
			return fmt.Sprintf("%s %s", n, n.Fault.Detail)
		}
	}
	for _, f := range findings {
		if slices.Contains([]health.Code{health.UncoveredSlot, health.OpenSlot, health.DoubleOwner, health.RunningMigration, health.StrandedKeys}, f.Code) {
			return f.Message
		}
	}
	return ""
}

func (s *side) keys() (total int64) {
	for _, owner := range s.servers {
		total += owner.vitals.Keys.Total()
	}
	return total
}

func (s *side) byOwner(keys []node.Key) map[*server][]node.Key {
	groups := map[*server][]node.Key{}
	for _, k := range keys {
		owner := s.owners[slot.ForKey(k.Name)]
		groups[owner] = append(groups[owner], k)
	}
	return groups
}

// requireUnchanged fails if a scan could have missed keys.
func (s *side) requireUnchanged(ctx context.Context) error {
	for _, owner := range s.servers {
		if err := owner.requireUnchanged(ctx); err != nil {
			return fmt.Errorf("in %s, %w", s.name, err)
		}
	}
	if s.snap == nil {
		return nil
	}
	now, err := s.cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	if old := continuity.FirstDisturbed(s.snap, now); old != nil {
		return fmt.Errorf("in %s, the slots of %s moved, or it failed over", s.name, old)
	}
	// A replaced primary may not have heard of its successor yet.
	if len(now.Owners()) != len(s.snap.Owners()) {
		return fmt.Errorf("in %s, a replica was promoted, or slots moved to a new primary", s.name)
	}
	return nil
}
