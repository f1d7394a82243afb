package transfer

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/topology"
)

// movedKeys is how far each primary's stream of writes had come when keys were deleted from the
// source. Those cannot be sent again, so the cluster must be shown to have kept them.
type movedKeys struct {
	mu   sync.Mutex
	upTo map[topology.NodeID]continuity.Mark
}

func (m *movedKeys) record(n *topology.Node, now topology.Vitals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.upTo == nil {
		m.upTo = map[topology.NodeID]continuity.Mark{}
	}
	mark := markOf(n, now)
	earlier, found := m.upTo[n.ID]
	if !found || (mark.Continues(earlier) && now.Replication.Offset >= earlier.Replication.Offset) {
		m.upTo[n.ID] = mark
	}
}

// requireKept passes each position on to the primary that has taken it over.
func (m *movedKeys) requireKept(snap *topology.Snapshot) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	primaries := snap.LivePrimaries()
	for id, position := range maps.Clone(m.upTo) {
		i := slices.IndexFunc(primaries, func(n *topology.Node) bool { return continuity.Of(n).WritesOf(position) == continuity.Kept })
		if i < 0 {
			return fmt.Errorf("%w: %s has restarted or been replaced since keys were moved to it", errKeysLost, snap.Name(id))
		}
		if n := primaries[i]; !continuity.Of(n).Continues(position) {
			delete(m.upTo, id)
			m.upTo[n.ID] = continuity.Of(n)
		}
	}
	return nil
}
