package usage

import (
	"cmp"
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
)

// LargeKey is the size from which a key is known by name, rather than as one of its slot's.
const LargeKey = 256 << 10

// A server extrapolates a collection's size from its first members. One with more than fewMembers
// takes at least maybeExtrapolated bytes, and one with more than manyMembers is a LargeKey.
const (
	fewMembers, manyMembers = 64, 8192
	maybeExtrapolated       = 2 << 10
)

// Measure fills in the keys' sizes. No key is counted in full, which would stall the server.
func (r *Reader) Measure(ctx context.Context, conn *node.Conn, keys []node.Key) error {
	err := pace.Each(&r.sizing, keys, pace.One, func(keys []node.Key) error { return conn.Measure(ctx, r.Access, keys, fewMembers) })
	if node.IsUnavailable(err) {
		return r.fillWithAverage(keys, err)
	}
	if err != nil {
		return err
	}
	// One huge member among small ones would slip past so few, or be multiplied.
	err = r.remeasure(keys, maybeExtrapolated, func(keys []node.Key) error { return conn.Measure(ctx, r.Access, keys, manyMembers) })
	if err != nil {
		return err
	}
	return r.remeasure(keys, LargeKey, func(keys []node.Key) error {
		twice, thrice := slices.Clone(keys), slices.Clone(keys)
		err := cmp.Or(conn.Measure(ctx, r.Access, twice, 2*manyMembers), conn.Measure(ctx, r.Access, thrice, 3*manyMembers))
		for i := range keys {
			keys[i].Bytes = usualSize(keys[i].Bytes, twice[i].Bytes, thrice[i].Bytes)
		}
		return err
	})
}

// usualSize takes the estimates from one, two and three times as many members. Each further share of
// members gives an estimate of its own, and one unusual member can spoil only one of those.
func usualSize(once, twice, thrice int64) int64 {
	if twice == thrice { // it has no more members, so this is exact
		return thrice
	}
	shares := []int64{once, 2*twice - once, 3*thrice - 2*twice}
	slices.Sort(shares)
	return max(shares[1], min(once, twice, thrice, LargeKey))
}

// remeasure passes the keys of at least the given size to measure, a few at a time.
func (r *Reader) remeasure(keys []node.Key, atLeast int64, measure func([]node.Key) error) error {
	var at []int
	for i, k := range keys {
		if k.Bytes >= atLeast {
			at = append(at, i)
		}
	}
	const mostWork = 1 << 20 // however large a key is, only so many of its members are read
	return pace.Each(&r.recounting, at, func(i int) int64 { return min(keys[i].Bytes, mostWork) }, func(at []int) error {
		some := make([]node.Key, len(at))
		for j, i := range at {
			some[j] = keys[i]
		}
		err := measure(some)
		for j, i := range at {
			keys[i] = some[j]
		}
		return err
	})
}

func (r *Reader) fillWithAverage(keys []node.Key, refusal error) error {
	if r.Average == 0 {
		return failure.Refused.Errorf("cannot tell how large the keys are: %w", refusal).Next("allow MEMORY USAGE")
	}
	for i := range keys {
		keys[i].Bytes = r.Average
	}
	r.Averaged = true
	return nil
}
