package ui

import (
	"slices"
	"strconv"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Formation shows the shards of a cluster to be.
func (u *UI) Formation(shards []placement.Shard, layout plan.Layout) {
	type entry struct {
		ID        topology.NodeID `json:"id"`
		Addr      topology.Addr   `json:"addr"`
		Zone      string          `json:"zone,omitempty"`
		ReplicaOf topology.NodeID `json:"replica_of,omitempty"`
		Slots     slot.Set        `json:"slots"`
		Before    int             `json:"slots_before"`
		After     int             `json:"slots_after"`
	}
	var entries []entry
	t := table{{"NODE", "ID", "ZONE", "ROLE", ">COUNT", "SLOTS"}}
	for _, shard := range shards {
		p, slots := shard.Primary, layout[shard.Primary.ID]
		t.add(p.String(), p.ID.Short(), p.Zone, "primary", strconv.Itoa(slots.Len()), ranges(slots))
		entries = append(entries, entry{p.ID, p.Addr, p.Zone, "", slots, p.Slots.Len(), slots.Len()})
		for _, r := range shard.Replicas {
			t.add(r.String(), r.ID.Short(), r.Zone, "replica", "", "of "+p.String())
			entries = append(entries, entry{ID: r.ID, Addr: r.Addr, Zone: r.Zone, ReplicaOf: p.ID})
		}
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.Zone != "" }) {
		t.drop("ZONE")
	}
	u.Record(struct {
		Nodes []entry `json:"nodes"`
	}{entries})
	u.table(t, "ID")
}
