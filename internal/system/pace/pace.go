// Package pace sizes round trips by time. A server serves no client while it works through a
// request, so the size of the next one follows from how long the last ones took.
package pace

import "time"

// DefaultStall is how long one round trip may hold a server unless the operator says otherwise.
const DefaultStall = 10 * time.Millisecond

// Pacer holds the size of one kind of round trip, in whatever unit its cost grows with.
type Pacer struct {
	Target time.Duration // for the server's share of a round trip
	Delay  time.Duration // the network's share, which holds nobody
	// Floor stops a cost that every request has, whatever its size, from shrinking them to nothing.
	Floor, Ceiling int64

	size int64
}

// Size is how much the next round trip may carry.
func (p *Pacer) Size() int64 { return max(p.size, p.Floor) }

// Record adapts to a round trip of the given size. It returns how long to rest, which is more
// than nothing when even a small request held the server for long.
func (p *Pacer) Record(size int64, took time.Duration) (rest time.Duration) {
	work := max(took-p.Delay, time.Microsecond)
	fitting := int64(float64(size) * float64(p.Target) / float64(work))
	wasSmallest := p.Size() == p.Floor
	if work > p.Target {
		p.size = min(fitting, p.Size())
	} else {
		p.size = min(max(p.Size(), min(fitting, 2*size)), p.Ceiling)
	}
	const strained, longestRest = 4, time.Second
	if wasSmallest && work > strained*p.Target {
		return min(work, longestRest)
	}
	return 0
}

// Each cuts items into round trips of the pacer's size, at least one item in each, and times them.
func Each[T any](p *Pacer, items []T, cost func(T) int64, trip func([]T) error) error {
	for len(items) > 0 {
		n, size := 1, cost(items[0])
		for ; n < len(items) && size+cost(items[n]) <= p.Size(); n++ {
			size += cost(items[n])
		}
		start := time.Now()
		if err := trip(items[:n]); err != nil {
			return err
		}
		p.Record(size, time.Since(start))
		items = items[n:]
	}
	return nil
}

// One is the cost of items that all cost the same.
func One[T any](T) int64 { return 1 }
