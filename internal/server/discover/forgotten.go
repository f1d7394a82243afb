package discover

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

// setAsideForgotten finds the seeds that the cluster has forgotten, and keeps them out of the
// snapshot. One that led the walk stays in, unless meeting it would let old data win slots back.
func (w *walk) setAsideForgotten(seeds []topology.Addr) (forgotten []topology.Addr) {
	snap := topology.NewSnapshot(w.nodes)
	for _, addr := range seeds {
		n := w.answers[addr].node
		if n == nil || !snap.Forgot(n) {
			continue
		}
		isRival := func(o *topology.Node) bool { return o.ID != n.ID && o.IsPrimary() && o.Slots.Overlaps(n.Slots) }
		if !w.members[n.ID] || n.IsReplica() || slices.ContainsFunc(w.nodes, isRival) {
			w.nodes = slices.DeleteFunc(w.nodes, func(o *topology.Node) bool { return o.ID == n.ID })
			forgotten = append(forgotten, addr)
		}
	}
	return forgotten
}

// forgottenSeeds has a finding for each seed that was set aside, and is still outside.
func (c *Cluster) forgottenSeeds(ctx context.Context, snap *topology.Snapshot) (findings health.Findings) {
	c.mu.Lock()
	forgotten := c.forgotten
	c.mu.Unlock()
	for _, addr := range forgotten {
		if a := c.askAll(ctx, []target{{addr: addr}}, Views)[0]; a.node != nil && snap.Forgot(a.node) {
			findings = append(findings, health.Forgotten(a.node))
		}
	}
	return findings
}
