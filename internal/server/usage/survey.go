package usage

import (
	"context"
	"maps"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Contents is what one slot holds.
type Contents struct {
	Keys, Bytes int64
	Biggest     node.Key   // of the keys that were measured
	Large       []node.Key // those of them that are at least a LargeKey
	Complete    bool       // every key was measured
	Variance    float64    // of Bytes, where that is extrapolated
}

// Survey is the contents of each slot that has keys.
type Survey map[slot.Slot]Contents

// Total adds up the slots' keys and bytes.
func (s Survey) Total(slots slot.Set) (keys, bytes int64) {
	for x := range slots.Each() {
		keys, bytes = keys+s[x].Keys, bytes+s[x].Bytes
	}
	return keys, bytes
}

// EveryKey is the budget of a survey that samples nothing.
const EveryKey = -1

// Survey measures about budget of the keys that n holds in the slots.
func (r *Reader) Survey(ctx context.Context, conn *node.Conn, n *topology.Node, slots slot.Set, budget int) (Survey, error) {
	survey := Survey{}
	for _, db := range n.Keys.DBs() {
		counts := n.SlotKeys
		if len(n.Keys.DBs()) > 1 {
			var err error
			if counts, err = conn.DB(db).CountKeys(ctx, slots); err != nil {
				return nil, err
			}
		}
		t := &tally{counts: counts, filled: slots.Intersect(slot.KeysOf(counts)).List(), sums: map[slot.Slot]sums{}, large: map[slot.Slot][]node.Key{}}
		var err error
		if budget == EveryKey {
			err = r.measureAll(ctx, conn.DB(db), t)
		} else {
			slots, limit := t.spread(budget)
			err = r.sample(ctx, conn.DB(db), t, slots, min(limit, r.Most))
		}
		if err != nil {
			return nil, err
		}
		t.extrapolateInto(survey)
	}
	if budget == EveryKey {
		for s, c := range survey {
			c.Complete = true
			survey[s] = c
		}
	}
	return survey, nil
}

func (r *Reader) sample(ctx context.Context, conn *node.Conn, t *tally, slots []slot.Slot, limit int) error {
	const keysInMemory = 8 << 10
	for len(slots) > 0 {
		n := 0
		for keys := int64(0); n < len(slots) && keys < keysInMemory; n++ {
			keys += min(t.counts[slots[n]], int64(limit))
		}
		lists, err := r.Read(ctx, conn, slots[:n], func(s slot.Slot) int64 { return t.counts[s] }, limit)
		if err != nil {
			return err
		}
		for i, keys := range lists {
			t.add(slots[i], keys...)
		}
		slots = slots[n:]
	}
	return nil
}

// measureAll scans the database for the slots too large to list, since a listing has no cursor.
func (r *Reader) measureAll(ctx context.Context, conn *node.Conn, t *tally) error {
	large := slot.Of(t.filled...).Filter(func(s slot.Slot) bool { return t.counts[s] > int64(r.Most) })
	if err := r.sample(ctx, conn, t, slot.Of(t.filled...).Minus(large).List(), r.Most); err != nil || large.Empty() {
		return err
	}
	// The server scans on while ctl works through the last names.
	scanned := make(chan []node.Key, 1)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(scanned)
		for cursor := node.Cursor(0); ; {
			keys, next, err := conn.Scan(ctx, cursor, min(1000, r.Most), "")
			if err != nil {
				return err
			}
			select {
			case scanned <- slices.DeleteFunc(keys, func(k node.Key) bool { return !large.Has(slot.ForKey(k.Name)) }):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if cursor = next; cursor == 0 {
				return nil
			}
		}
	})
	both.Go(func() error {
		for keys := range scanned {
			if err := r.Measure(ctx, conn, keys); err != nil {
				return err
			}
			for _, k := range keys {
				t.add(slot.ForKey(k.Name), k)
			}
		}
		return nil
	})
	return both.Wait()
}

// tally accumulates the measurements of one database.
type tally struct {
	counts map[slot.Slot]int64
	filled []slot.Slot
	sums   map[slot.Slot]sums
	large  map[slot.Slot][]node.Key
}

type sums struct {
	keys, bytes, squares float64
	biggest              node.Key
}

func (s sums) plus(o sums) sums {
	if o.biggest.Bytes > s.biggest.Bytes {
		s.biggest = o.biggest
	}
	return sums{s.keys + o.keys, s.bytes + o.bytes, s.squares + o.squares, s.biggest}
}

func (t *tally) add(s slot.Slot, keys ...node.Key) {
	total := t.sums[s]
	for _, k := range keys {
		if total = total.plus(sums{1, float64(k.Bytes), float64(k.Bytes) * float64(k.Bytes), k}); k.Bytes >= LargeKey {
			t.large[s] = append(t.large[s], k)
		}
	}
	t.sums[s] = total
}

// spread shares a budget out as a limit for each slot. One too small for all goes to the fullest
// slots and an even selection of the rest.
func (t *tally) spread(budget int) (slots []slot.Slot, limit int) {
	if slots = t.filled; len(slots) > budget/2 {
		fullest := slices.Clone(slots)
		slices.SortStableFunc(fullest, func(a, b slot.Slot) int { return int(t.counts[b] - t.counts[a]) })
		chosen := fullest[:budget/16]
		for i := range budget / 4 {
			chosen = append(chosen, slots[i*len(slots)/(budget/4)])
		}
		slots = slot.Of(chosen...).List()
	}
	return slots, max(1, sort.Search(MostListed, func(limit int) bool {
		total := int64(0)
		for _, s := range slots {
			total += min(t.counts[s], int64(limit+1))
		}
		return total > int64(budget)
	}))
}

func (t *tally) extrapolateInto(survey Survey) {
	var overall sums
	for _, s := range slices.Sorted(maps.Keys(t.sums)) {
		overall = overall.plus(t.sums[s])
	}
	for _, s := range t.filled {
		c, own, count := survey[s], t.sums[s], float64(t.counts[s])
		c.Keys, c.Large = c.Keys+t.counts[s], append(c.Large, t.large[s]...)
		if own.biggest.Bytes > c.Biggest.Bytes {
			c.Biggest = own.biggest
		}
		c.Bytes += int64(own.bytes)
		if unseen := count - own.keys; unseen > 0 && overall.keys > 0 {
			basis := own
			if own.keys == 0 {
				basis = overall
			}
			mean := basis.bytes / basis.keys
			c.Bytes += int64(unseen * mean)
			c.Variance += unseen * count / basis.keys * max(basis.squares/basis.keys-mean*mean, 0)
		}
		survey[s] = c
	}
}
