package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// movedKeys is how far each primary had come when keys were deleted from the source. Those cannot
// be sent again, so the cluster must be shown to have kept them.
type movedKeys struct {
	mu   sync.Mutex
	upTo map[topology.NodeID]position
}

// position is a point in a primary's stream of writes, with the last keys that it had taken by then.
type position struct {
	mark  continuity.Mark
	trail ledger.Trail
	// overwritten means that keys prove nothing, since one that is there may have its older value.
	overwritten bool
}

// record is given a batch, of which n has stored its share.
func (m *movedKeys) record(n *topology.Node, now topology.Vitals, db topology.DB, items []item, clockAhead time.Duration) {
	const mostWitnesses = 4
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.upTo == nil {
		m.upTo = map[topology.NodeID]position{}
	}
	mark := markOf(n, now)
	p, found := m.upTo[n.ID]
	if !found || (mark.Continues(p.mark) && now.Replication.Offset >= p.mark.Replication.Offset) {
		p.mark = mark
	}
	var witnesses []ledger.Witness
	for _, it := range slices.Backward(items) {
		if it.primary != n {
			continue
		}
		p.overwritten = p.overwritten || it.fate == replaced
		if it.fate == added && len(witnesses) < mostWitnesses {
			witness := ledger.Witness{Name: it.key.Name}
			if at, expires := it.expiry(clockAhead); expires {
				witness.Expires = at
			}
			witnesses = append(witnesses, witness)
		}
	}
	p.trail = p.trail.With(ledger.Place{DB: db}, witnesses)
	m.upTo[n.ID] = p
}

// requireKept passes each position on to the primary that has taken it over.
func (m *movedKeys) requireKept(ctx context.Context, cluster *discover.Cluster, snap *topology.Snapshot) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	primaries := snap.LivePrimaries()
	for id, p := range maps.Clone(m.upTo) {
		holder := snap.Node(id)
		hasKept := func(n *topology.Node) bool { return continuity.Of(n).WritesOf(p.mark) == continuity.Kept }
		if i := slices.IndexFunc(primaries, hasKept); i >= 0 {
			holder = primaries[i]
		} else if !slices.Contains(primaries, holder) || !p.isWitnessedOn(ctx, cluster, holder) {
			return fmt.Errorf("%w: %s has restarted or been replaced since keys were moved to it", errKeysLost, snap.Name(id))
		}
		if now := continuity.Of(holder); !now.Continues(p.mark) {
			delete(m.upTo, id)
			p.mark = now
			m.upTo[holder.ID] = p
		}
	}
	return nil
}

// isWitnessedOn looks on n for the last keys, which vouch for the earlier ones.
func (p position) isWitnessedOn(ctx context.Context, cluster *discover.Cluster, n *topology.Node) bool {
	if p.overwritten || continuity.Of(n).WritesOf(p.mark) == continuity.Dropped {
		return false
	}
	found := map[string]ledger.Sighting{}
	for place, names := range p.trail.Witnesses(time.Now()) {
		keys := make([]node.Key, len(names))
		for i, name := range names {
			keys[i].Name, found[name] = name, ledger.Nowhere
		}
		// A primary that has just started turns keys away for two seconds. Keys that it never shows stay Nowhere.
		_ = wait.Poll(ctx, 5*time.Second, func() error {
			lifetimes, err := cluster.To(n).DB(place.DB).LifetimesAs(ctx, node.AsOwner, keys)
			for i, life := range lifetimes {
				if err == nil && life.Exists {
					found[names[i]] = ledger.OnTarget
				}
			}
			return err
		})
	}
	return p.trail.VouchesForRestart(found)
}
