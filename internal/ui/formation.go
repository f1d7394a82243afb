package ui

import (
	"slices"
	"strconv"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func (u *UI) formation(f create.Formation) {
	t, zoned := table{{"NODE", "ID", "ZONE", "ROLE", ">COUNT", "SLOTS"}}, false
	for _, shard := range f.Shards {
		p, slots := shard.Primary, f.Layout[shard.Primary.ID]
		t.add(p.String(), p.ID.Short(), p.Zone, "primary", strconv.Itoa(slots.Len()), ranges(slots))
		for _, r := range shard.Replicas {
			t.add(r.String(), r.ID.Short(), r.Zone, "replica", "", "of "+p.String())
		}
		zoned = zoned || slices.ContainsFunc(shard.Members(), func(n *topology.Node) bool { return n.Zone != "" })
	}
	if !zoned {
		t.drop("ZONE")
	}
	u.table(t, "ID")
}

type formedNodeJSON struct {
	ID        topology.NodeID `json:"id"`
	Addr      topology.Addr   `json:"addr"`
	Zone      string          `json:"zone,omitempty"`
	ReplicaOf topology.NodeID `json:"replica_of,omitempty"`
	Slots     slot.Set        `json:"slots"`
	Before    int             `json:"slots_before"`
	After     int             `json:"slots_after"`
}

func formationJSON(f create.Formation) (nodes []formedNodeJSON) {
	for _, shard := range f.Shards {
		p, slots := shard.Primary, f.Layout[shard.Primary.ID]
		nodes = append(nodes, formedNodeJSON{p.ID, p.Addr, p.Zone, "", slots, p.Slots.Len(), slots.Len()})
		for _, r := range shard.Replicas {
			nodes = append(nodes, formedNodeJSON{ID: r.ID, Addr: r.Addr, Zone: r.Zone, ReplicaOf: p.ID})
		}
	}
	return nodes
}
