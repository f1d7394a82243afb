package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/pace"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// marker sends SETSLOT steps, and learns how many fit in a round trip.
type marker struct {
	steady  context.Context
	cluster *discover.Cluster
	pacer   pace.Pacer
}

func (m Mover) newMarker(ctx context.Context, delay time.Duration) *marker {
	const fewest = 64 // each round trip costs a rewrite of nodes.conf on every node
	return &marker{context.WithoutCancel(ctx), m.Cluster, pace.Pacer{Target: m.MaxStall, Delay: delay, Floor: fewest, Ceiling: mostWindowSlots}}
}

// set returns once the node has acknowledged the step for every slot.
func (m *marker) set(n *topology.Node, slots slot.Set, state node.SlotState, peer topology.NodeID) error {
	conn := m.cluster.To(n)
	send := func(slots []slot.Slot) error { return conn.SetSlots(m.steady, slots, state, peer) }
	if state == node.OwnedBy && peer == n.ID && n.Server.Flavor == topology.Redis {
		send = func(slots []slot.Slot) error { return conn.TakeSlots(m.steady, slots) }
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
