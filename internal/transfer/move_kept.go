package transfer

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/topology"
)

// movedKeys is how far each primary's stream of writes had come when keys were deleted from the
// source. Those cannot be sent again, so the cluster must be shown to have kept them.
type movedKeys struct {
	mu   sync.Mutex
	upTo map[topology.NodeID]ledger.Position
}

func (m *movedKeys) record(n *topology.Node, now topology.Vitals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.upTo == nil {
		m.upTo = map[topology.NodeID]ledger.Position{}
	}
	if earlier, found := m.upTo[n.ID]; !found || (continuesPosition(n.ID, now, earlier) && now.Replication.Offset >= earlier.Offset) {
		m.upTo[n.ID] = ledger.PositionOf(n.ID, now)
	}
}

func continuesPosition(id topology.NodeID, now topology.Vitals, earlier ledger.Position) bool {
	return ledger.PositionOf(id, now).Continues(earlier)
}

// requireKept passes each position on to the primary that has taken it over.
func (m *movedKeys) requireKept(snap *topology.Snapshot) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	primaries := snap.LivePrimaries()
	for id, position := range maps.Clone(m.upTo) {
		i := slices.IndexFunc(primaries, func(n *topology.Node) bool { return ledger.PositionOf(n.ID, n.Vitals).Includes(position) })
		if i < 0 {
			return fmt.Errorf("%w: %s has restarted or been replaced since keys were moved to it", errKeysLost, snap.Name(id))
		}
		if n := primaries[i]; !continuesPosition(n.ID, n.Vitals, position) {
			delete(m.upTo, id)
			m.upTo[n.ID] = ledger.PositionOf(n.ID, n.Vitals)
		}
	}
	return nil
}
