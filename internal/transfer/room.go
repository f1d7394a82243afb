package transfer

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

var errNoRoom = errors.New("has no room for more keys")

// room keeps a shard from evicting its own keys to make room for new ones.
type room struct {
	mu       sync.Mutex
	left     int64
	measured time.Time
	sending  sync.WaitGroup
}

// reserve sets memory aside for the items, until release says that they have arrived.
func (s *sink) reserve(ctx context.Context, snap *topology.Snapshot, n *topology.Node, items []*item) (release func(), err error) {
	var needed int64
	for _, it := range items { // the request is buffered before it is run
		needed += guard.WithOverhead(1, it.key.Bytes) + 2*int64(len(it.value.Payload))
	}
	s.mu.Lock()
	r := cmp.Or(s.rooms[n.ID], &room{})
	s.rooms[n.ID] = r
	s.mu.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	const trustedFor = 200 * time.Millisecond // clients write too
	if needed > r.left || time.Since(r.measured) > trustedFor {
		r.sending.Wait()
		if r.left, err = s.measureRoom(ctx, snap, n, needed); err != nil {
			return nil, err
		}
		r.measured = time.Now()
	}
	r.left -= needed
	r.sending.Add(1)
	return r.sending.Done, nil
}

func (s *sink) measureRoom(ctx context.Context, snap *topology.Snapshot, n *topology.Node, needed int64) (int64, error) {
	least := int64(math.MaxInt64)
	for _, limited := range guard.LimitedCopies(snap, n) {
		now, err := s.job.cluster.To(limited).Vitals(ctx)
		if err = cmp.Or(err, guard.RequireNoEviction(s.start.Node(limited.ID), now.Memory)); err != nil {
			return 0, err
		}
		if least = min(least, now.Memory.RoomBelow(guard.FullWhenOpening)); least < needed {
			m := now.Memory
			return 0, failure.Incomplete.Errorf("%s %w: it uses %s, and its %s is %s",
				limited, errNoRoom, text.Bytes(m.Used), m.LimitName(), text.Bytes(m.Limit())).
				Advise(guard.OrCache(m, "raise maxmemory and run it again, which skips the keys that are there already"))
		}
	}
	return least, nil
}
