package classic

import (
	"context"
	"maps"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

const mostWindowBytes = 32 << 20

// keyList is measured keys of one slot in one database, which is all that one MIGRATE can take.
type keyList struct {
	db    topology.DB
	slot  slot.Slot
	keys  []node.Key
	whole bool // the listing was not cut short
}

// window is slots that are open together.
type window struct {
	slots       slot.Set
	lists       []keyList
	unlisted    map[slot.Slot]int64 // keys beyond the lists, in slots too large to list at once
	keys, bytes int64
	hasBigKeys  bool // then it has one slot, as they may take long
}

// counts is the keys that the source had in each slot.
func (w *window) counts() map[slot.Slot]int64 {
	counts := maps.Clone(w.unlisted)
	for _, p := range w.lists {
		counts[p.slot] += int64(len(p.keys))
	}
	return counts
}

func (w *window) freshness() pair.Freshness {
	if len(w.unlisted) > 0 {
		return pair.FromSnapshot
	}
	return pair.SinceLastRead
}

// eachWindow cuts the pair's slots into windows, and has move deal with each once the guards allow.
func (c *copier) eachWindow(ctx context.Context, move func(*window) error) error {
	for left := c.pair.Slots; !left.Empty(); {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := c.pair.ReadEnds(ctx); err != nil {
			return err
		}
		if err := c.pair.RequireReady(engine.Classic); err != nil {
			return err
		}
		w, err := c.nextWindow(left)
		if err != nil {
			return err
		}
		c.pair.Record(w.slots, w.counts(), w.freshness(), engine.Classic)
		release, err := c.pair.Reserve(ctx, guard.WithOverhead(w.keys, w.bytes))
		if err != nil {
			return err
		}
		start := time.Now()
		err = move(w)
		release()
		if err != nil {
			return err
		}
		c.windows.Record(w.keys, time.Since(start))
		left = left.Minus(w.slots)
	}
	return nil
}

// nextWindow measures the keys before their slots open, so that a key too big to move, or a
// target with no room, stops the run with nothing open.
func (c *copier) nextWindow(left slot.Set) (*window, error) {
	const shareOfASecond = 4
	mostKeys, mostBytes := c.shared.Rates.Within(time.Second/shareOfASecond, c.windows.Size(), mostWindowBytes)
	mostBytes = min(mostBytes, c.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenOpening)/(2*schedule.SourcesPerTarget))
	expected := func(s slot.Slot) int64 { return c.pair.Source.SlotKeys[s] }

	mostSlots := schedule.WindowSlots(c.shared.Options.MaxStall, c.delay)
	if left.Overlaps(c.shared.Goal.BaseRepair.Backwards) {
		mostSlots = 1 // its keys are out of clients' reach while it is open
	}
	count, keys := 0, int64(0)
	for s := range left.Head(mostSlots).Each() {
		if keys += expected(s); keys > mostKeys && count > 0 {
			break
		}
		count++
	}
	lists, err := c.read(left.Head(count), expected)
	if err != nil {
		return nil, err
	}
	bySlot := map[slot.Slot][]keyList{}
	for _, p := range lists {
		bySlot[p.slot] = append(bySlot[p.slot], p)
	}

	w := &window{unlisted: map[slot.Slot]int64{}}
	taken := 0
	for s := range left.Head(count).Each() {
		var keys, bytes int64
		for _, p := range bySlot[s] {
			keys, bytes = keys+int64(len(p.keys)), bytes+node.TotalBytes(p.keys)
		}
		if keys >= int64(c.reader.Most) && expected(s) > keys {
			w.unlisted[s] = expected(s) - keys
			keys, bytes = expected(s), max(bytes/keys*expected(s), c.shared.Survey[s].Bytes)
		}
		blocked := c.oversizedIn(bySlot[s])
		big := c.sourceWins() && len(c.bigKeysIn(bySlot[s])) > 0
		if taken > 0 && (w.bytes+bytes > mostBytes || len(blocked) > 0 || big || w.hasBigKeys) {
			break
		}
		if w.hasBigKeys = big; len(blocked) > 0 && !big {
			return nil, guard.OversizedError(failure.Incomplete, blocked)
		}
		w.lists, w.keys, w.bytes, taken = append(w.lists, bySlot[s]...), w.keys+keys, w.bytes+bytes, taken+1
	}
	w.slots = left.Head(taken)
	return w, nil
}

// read lists and measures what the source holds in the slots now, in each of its databases.
func (c *copier) read(slots slot.Set, expected func(slot.Slot) int64) ([]keyList, error) {
	if err := c.shared.Checker(c.pair.Snapshot).RequireDatabases(c.pair.Uncancelled, c.pair.Source, c.pair.Target, c.pair.SourceStatus.Keys); err != nil {
		return nil, failure.Incomplete.Wrap(err)
	}
	var lists []keyList
	list := slots.List()
	for _, db := range c.pair.SourceStatus.Keys.DBs() {
		bySlot, err := c.listWithSizes(db, list, expected)
		if err != nil {
			return nil, err
		}
		for i, keys := range bySlot {
			if len(keys) > 0 {
				lists = append(lists, keyList{db, list[i], keys, len(keys) < c.reader.Most})
			}
		}
	}
	return lists, nil
}

func (c *copier) oversizedIn(lists []keyList) (found []guard.Oversized) {
	for _, p := range lists {
		for _, k := range p.keys {
			if k.Bytes > c.largest.Bytes {
				found = append(found, guard.Oversized{Slot: p.slot, Key: k.Name, Bytes: k.Bytes, Limit: c.largest})
			}
		}
	}
	return found
}
