package migrate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// The margin narrows as a move goes on, so that what was admitted at one stage can finish in the next.
const (
	fullWhenPlanning topology.Percent = 90
	fullWhenOpening  topology.Percent = 94
	fullWhenDraining topology.Percent = 98
)

// withOverhead adds what MEMORY USAGE leaves out: the tables that hold the keys and their expiry.
func withOverhead(keys, bytes int64) int64 {
	const perKey = 48
	return bytes + keys*perKey
}

func noRoomError(kind failure.Kind, to *topology.Node, m topology.Memory, needed int64, full topology.Percent) error {
	limit := "maxmemory"
	if m.Max == 0 {
		limit = "machine's memory"
	}
	return kind.Errorf("%s has no room for another %s: it uses %s, and ctl fills at most %d%% of its %s of %s",
		to, text.Bytes(needed), text.Bytes(m.Used), full, limit, text.Bytes(m.Limit())).
		Next("raise maxmemory on the target, or give it fewer slots")
}

// reservation counts the bytes on their way to one target from all its sources.
type reservation struct{ bytes atomic.Int64 }

// reserve claims room on the target for as long as release is not called. While other lanes have
// claims, some of which the target's figure already counts, it waits for them instead of giving up.
func (l *lane) reserve(ctx context.Context, needed int64) (release func(), err error) {
	claims := &l.reservations[l.to.ID].bytes
	for start := time.Now(); ; {
		total := claims.Add(needed)
		if needed == 0 || total <= l.target.Memory.RoomBelow(fullWhenOpening) {
			return func() { claims.Add(-needed) }, nil
		}
		claims.Add(-needed)
		if total == needed || time.Since(start) > l.patience {
			return nil, noRoomError(failure.Incomplete, l.to, l.target.Memory, needed, fullWhenOpening)
		}
		if err := discover.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		if err := l.readTarget(ctx); err != nil {
			return nil, err
		}
	}
}

// requireNoEviction is the last line of defence, for when something else fills the target faster than ctl looks.
func (r *run) requireNoEviction(n *topology.Node, now topology.Memory) error {
	before := r.Snapshot.Node(n.ID)
	if before == nil || !before.Live() || now.Evicted <= before.Memory.Evicted {
		return nil
	}
	return failure.Incomplete.Errorf("%s evicted %s during the move", n, text.Count(now.Evicted-before.Memory.Evicted, "key")).
		Next("raise maxmemory on it before moving more")
}
