// Package figures says how busy and how full each node is, and which ones stand out. It does no I/O.
package figures

import (
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// State is whether a node is at work.
type State string

// The states.
const (
	Up          State = "up"
	Syncing     State = "syncing" // a replica with no link to its primary
	Down        State = "down"
	Unreachable State = "unreachable" // only from where ctl runs
)

// StateOf is a member's state.
func StateOf(snap *topology.Snapshot, n *topology.Node) State {
	switch {
	case snap.OutOfReach(n):
		return Unreachable
	case !n.Live():
		return Down
	case n.IsReplica() && !n.InSync() && HasVitals(snap, n):
		return Syncing
	}
	return Up
}

// Role is a node's part in its shard.
type Role string

// The roles.
const (
	Primary Role = "primary"
	Replica Role = "replica"
)

// Node is one node's figures. Each is nil if it is unknown. Scripts depend on the JSON names.
type Node struct {
	ID        topology.NodeID `json:"id"`
	Addr      topology.Addr   `json:"addr"`
	Role      Role            `json:"role"`
	Primary   topology.NodeID `json:"primary,omitempty"`
	Zone      string          `json:"zone,omitempty"`
	State     State           `json:"state"`
	SlotCount int             `json:"slot_count"`
	Server    topology.Flavor `json:"server,omitempty"`
	Version   string          `json:"version,omitempty"`
	Keys      *int64          `json:"keys"`
	Memory    *int64          `json:"used_memory"`
	Maxmemory *int64          `json:"maxmemory"` // 0 for no limit
	Requests  *int64          `json:"requests_per_second"`
	Clients   *int64          `json:"clients"`
	Evicted   *int64          `json:"evicted_keys"`
	Evicting  *int64          `json:"evictions_per_second"`
	Lag       *int64          `json:"lag_bytes"`
	StandsOut []Reason        `json:"stands_out"`

	memory topology.Memory
}

// HasVitals reports whether ctl has read the INFO of n, which may be nil.
func HasVitals(snap *topology.Snapshot, n *topology.Node) bool {
	return n != nil && n.Live() && !snap.Offline && n.Allowed(topology.CheckVitals)
}

// Of lists each primary followed by its replicas, and then the nodes that are in no shard. An
// earlier snapshot, which may be nil, gives the rate of evictions.
func Of(snap, earlier *topology.Snapshot) []Node {
	var order []*topology.Node
	for _, p := range snap.Primaries() {
		order = append(append(order, p), snap.AllReplicasOf(p.ID)...)
	}
	order = append(order, snap.Where(func(n *topology.Node) bool { return !slices.Contains(order, n) })...)
	nodes := make([]Node, len(order))
	for i, n := range order {
		nodes[i] = of(snap, n)
		if earlier != nil && HasVitals(snap, n) && HasVitals(earlier, earlier.Node(n.ID)) {
			nodes[i].Evicting = evictionRate(earlier.Node(n.ID), n)
		}
	}
	markThoseThatStandOut(nodes)
	return nodes
}

func of(snap *topology.Snapshot, n *topology.Node) Node {
	f := Node{ID: n.ID, Addr: n.Addr, Role: Primary, Zone: n.Zone, State: StateOf(snap, n), SlotCount: n.Slots.Len(), StandsOut: []Reason{}}
	if n.IsReplica() {
		f.Role, f.Primary = Replica, n.Primary
	}
	if !HasVitals(snap, n) {
		return f
	}
	f.memory = n.Memory
	f.Server, f.Version = n.Server.Flavor, n.Server.Version
	f.Keys, f.Memory, f.Maxmemory, f.Evicted = new(n.Keys.Total()), new(n.Memory.Used), new(n.Memory.Max), new(n.Memory.Evicted)
	f.Requests, f.Clients = known(n.Traffic.Requests), known(n.Traffic.Clients)
	// The two offsets are read a moment apart, so the replica can seem to be ahead.
	if p := snap.Node(n.Primary); n.InSync() && HasVitals(snap, p) && p.Replication.History == n.Replication.History {
		f.Lag = new(max(p.Replication.Offset-n.Replication.Offset, 0))
	}
	return f
}

func known(figure int64) *int64 {
	if figure < 0 {
		return nil
	}
	return &figure
}

// evictionRate rounds up, so that a node that evicts at all does not show 0.
func evictionRate(before, now *topology.Node) *int64 {
	evicted := now.Memory.Evicted - before.Memory.Evicted
	if before.RunID != now.RunID || now.Clock <= before.Clock || evicted < 0 {
		return nil
	}
	elapsed := int64(now.Clock - before.Clock)
	return new((evicted*time.Second.Milliseconds() + elapsed - 1) / elapsed)
}
