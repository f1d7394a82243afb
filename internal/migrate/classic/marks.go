package classic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
	"github.com/ctl/ctl/internal/system/wait"
)

// Marker sends SETSLOT steps, and learns how many fit in a round trip.
type Marker struct {
	uncancelled context.Context
	cluster     *discover.Cluster
	pacer       pace.Pacer
}

// NewMarker takes the network's delay to the nodes, or 0 if that is not known.
func NewMarker(ctx context.Context, shared *pair.Shared, delay time.Duration) *Marker {
	// Each round trip costs a rewrite of nodes.conf on every node, so a window's marks go in one.
	fewest := int64(schedule.WindowSlots(shared.Options.MaxStall, 0))
	return &Marker{context.WithoutCancel(ctx), shared.Cluster, pace.Pacer{Target: shared.Options.MaxStall, Delay: delay, Floor: fewest, Ceiling: schedule.MostWindowSlots}}
}

// Set returns once the node has acknowledged the step for every slot.
func (m *Marker) Set(n *topology.Node, slots slot.Set, state node.SlotState, peer topology.NodeID) error {
	return m.set(n, slots, state, peer, state == node.OwnedBy && peer == n.ID && !n.Server.HoldsMarksInFailover())
}

func (m *Marker) set(n *topology.Node, slots slot.Set, state node.SlotState, peer topology.NodeID, claimBehindWrite bool) error {
	conn := m.cluster.To(n)
	send := func(slots []slot.Slot) error { return conn.SetSlots(m.uncancelled, slots, state, peer) }
	if claimBehindWrite {
		send = func(slots []slot.Slot) error { return conn.TakeSlots(m.uncancelled, slots) }
	}
	var err error
	if n.Server.Flavor == topology.Valkey && n.Replication.Online > 0 && !slots.Empty() {
		// Here each SETSLOT waits for the replicas, which blocks its connection but not the server.
		const connections, slotsPerTrip = 16, 8
		for part := range slices.Chunk(slots.List(), connections*slotsPerTrip) {
			each := slices.Collect(slices.Chunk(part, (len(part)+connections-1)/connections))
			if err = cmp.Or(wait.All(each, send)...); err != nil {
				break
			}
		}
	} else {
		err = pace.Each(&m.pacer, slots.List(), pace.One, send)
	}
	if err != nil {
		return fmt.Errorf("SETSLOT %s: %w", state, err)
	}
	return nil
}
