package classic

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/bigkey"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
	"github.com/ctl/ctl/internal/system/wait"
)

// A slot's big collections are copied while only the target is marked, so clients stay on the source:
//
//  1. The target gets a record of the attempt, and the source watches the keys.
//  2. Each key is copied in pieces, under a temporary name.
//  3. The target renames the copies, and its replicas catch up.
//  4. Unless a key has changed, the source drops them, writes a receipt and opens the slot, all at once.
//  5. The receipt and the record are removed.
//
// The source lets go only of keys that the target's shard has under their real names. Whoever
// finds a record goes by the receipt to keep the copies or remove them.

const pieceAttempts = 3

var errLongMember = errors.New("one of its members is too big")

func (c *copier) judge() bigkey.Judge {
	return bigkey.Judge{Cluster: c.shared.Cluster, Snapshot: c.pair.Snapshot, From: c.pair.Source, To: c.pair.Target, MaxStall: c.shared.Options.MaxKeyStall}
}

// bigKeysIn takes the lists of one slot. The plan's survey knows the keys that a listing left out.
func (c *copier) bigKeysIn(lists []keyList) (big []node.Key) {
	for _, l := range lists {
		big = append(big, bigkey.Among(l.keys, c.largest)...)
		if !l.whole {
			big = append(big, bigkey.Among(c.shared.Survey[l.slot].Large, c.largest)...)
		}
	}
	slices.SortStableFunc(big, func(a, b node.Key) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(big, func(a, b node.Key) bool { return a.Name == b.Name })
}

// moveBigKeys comes before the handover of a window, which has one slot if it has big keys. It
// reports whether that slot stays where it is.
func (c *copier) moveBigKeys(ctx context.Context, w *window) (stays bool, err error) {
	if !w.hasBigKeys {
		return false, nil
	}
	s, keys, obstacle := w.slots.List()[0], c.bigKeysIn(w.lists), ""
	begun := c.pair.Target.SlotKeys[s] > 0 || c.pair.SourceStatus.View.Me().Migrating[s] != ""
	if begun {
		obstacle = "its slot is already open"
	}
	for attempt := 1; ; attempt++ { // an obstacle ends it
		v, err := c.judge().Decide(c.pair.Uncancelled, s, keys, obstacle)
		switch {
		case err != nil:
			return false, err
		case len(v.Blocked) > 0 && begun:
			return false, guard.OversizedError(failure.Incomplete, v.Blocked)
		case len(v.Blocked) > 0:
			c.shared.Staying.Add(v.Blocked)
			return true, c.marks.Set(c.pair.Target, w.slots, node.Stable, "")
		case len(v.Pieces) == 0:
			return false, nil
		}
		switch err := c.tryPieces(ctx, s, v.Pieces); {
		case err == nil:
			w.forget(v.Pieces)
			return false, nil
		case errors.Is(err, errLongMember):
			obstacle = err.Error()
		case !errors.Is(err, node.ErrChanged):
			return false, err
		case attempt == pieceAttempts:
			obstacle = "clients keep changing the big keys of its slot"
		}
	}
}

func (w *window) forget(moved []node.TypedKey) {
	for i := range w.lists {
		w.lists[i].keys = slices.DeleteFunc(w.lists[i].keys, func(k node.Key) bool {
			return slices.ContainsFunc(moved, func(m node.TypedKey) bool { return m.Key.Name == k.Name })
		})
	}
	w.lists = slices.DeleteFunc(w.lists, func(l keyList) bool { return len(l.keys) == 0 })
}

// tryPieces makes one attempt, and leaves nothing of one that fails unless a node is in trouble.
func (c *copier) tryPieces(ctx context.Context, s slot.Slot, keys []node.TypedKey) error {
	staging := node.Staging{Slot: s, Token: rand.Text(), Stage: node.Copying}
	for _, k := range keys {
		staging.Names = append(staging.Names, []byte(k.Key.Name))
	}
	if err := c.marks.Set(c.pair.Target, slot.Of(s), node.Importing, c.pair.Source.ID); err != nil {
		return err
	}
	err := c.copyAndCommit(ctx, staging, keys)
	if node.IsUnanswered(err) {
		return err // the next round settles it, with whichever nodes are primaries then
	}
	staging.Stage = node.Renamed // in case the target has evicted the record
	committed, unsettled := c.settler(c.pair.Target, c.pair.Source).settle(staging)
	if committed {
		for _, k := range keys {
			c.shared.Tracker.Moved(s, 1, k.Key.Bytes)
		}
	}
	if err == nil && !committed && unsettled == nil {
		return schedule.Passingf("%s has lost its record of moving the big keys of slot %d", c.pair.Source, s)
	}
	if unsettled != nil || committed || errors.Is(err, node.ErrChanged) {
		return cmp.Or(unsettled, err)
	}
	// A mark on a node with keys of the slot is what shows that they are not old copies.
	if counts, unread := c.pair.TargetConn.CountKeys(c.pair.Uncancelled, slot.Of(s)); unread != nil || len(counts) > 0 {
		return cmp.Or(unread, schedule.Passingf("%s has new keys in slot %d", c.pair.Target, s))
	}
	return cmp.Or(c.marks.Set(c.pair.Target, slot.Of(s), node.Stable, ""), adviseOnMemory(err))
}

func (c *copier) copyAndCommit(ctx context.Context, staging node.Staging, keys []node.TypedKey) error {
	p, slots := c.pair, slot.Of(staging.Slot)
	if err := p.TargetConn.SaveStaging(p.Uncancelled, staging); err != nil {
		return err
	}
	watch, err := p.SourceConn.Watch(p.Uncancelled, staging)
	if err != nil {
		return err
	}
	defer watch.Close(p.Uncancelled)
	for i, k := range keys {
		if err := c.copyPieces(ctx, watch, staging, i, k); err != nil {
			return err
		}
	}
	extents := make([]node.Extent, len(keys))
	for i, k := range keys {
		if extents[i], err = watch.Extent(p.Uncancelled, k); err != nil {
			return err
		}
	}
	if err := p.TargetConn.RenameCopies(p.Uncancelled, staging, keys, extents); err != nil {
		return err
	}
	if err := cmp.Or(p.ReadEnds(p.Uncancelled), c.shared.Lost.First()); err != nil {
		return err
	}
	if p.TargetStatus.View.Me().Importing[staging.Slot] == "" || !p.SourceStatus.View.Me().Slots.Has(staging.Slot) {
		return schedule.Passingf("slot %d is no longer marked as moving from %s to %s", staging.Slot, p.Source, p.Target)
	}
	if err = watch.Commit(p.Uncancelled, staging, p.Target.ID); err == nil || node.IsUnanswered(err) {
		c.recordBatch(ledger.Batch{Slot: staging.Slot, Moved: int64(len(keys)), Left: ledger.Uncounted, Witnesses: anyOf(staging.Keys())})
		c.shared.Ledger.Stored(slots, p.TargetStatus.Mark)
	}
	if err != nil {
		return err
	}
	c.cover(slots)
	return c.unpark(0, staging.Keys())
}

func (c *copier) copyPieces(ctx context.Context, watch *node.Watch, staging node.Staging, i int, k node.TypedKey) error {
	extent, err := watch.Extent(c.pair.Uncancelled, k)
	if err != nil {
		return err
	}
	const overhead = 64 // the memory that a member takes beyond its text
	pacer := pace.Pacer{Target: c.shared.Options.MaxStall, Delay: c.delay, Floor: 8 << 10, Ceiling: 512 << 10}
	perMember, copied := max(k.Key.Bytes/extent.Members, overhead), int64(0)
	for from := node.Cursor(0); ; {
		if err := cmp.Or(context.Cause(ctx), c.shared.Lost.First()); err != nil {
			return err
		}
		c.shared.Events.Waiting(fmt.Errorf("copying key %s in pieces: %d%%", text.Key(k.Key.Name), min(100*copied/extent.Members, 100)))
		const shareOfASecond = 20
		_, size := c.shared.Rates.Within(time.Second/shareOfASecond, 0, pacer.Size())
		var piece node.Piece
		var slowest time.Duration
		timed := func(request func() error) error {
			start := time.Now()
			err := request()
			slowest = max(slowest, time.Since(start))
			return err
		}
		err := timed(func() (err error) {
			piece, err = watch.Read(c.pair.Uncancelled, k, from, max(size/perMember, 1))
			return err
		})
		if err == nil && c.judge().HasFieldExpiry() {
			err = timed(func() error { return watch.ReadFieldExpiry(c.pair.Uncancelled, k, &piece) })
		}
		switch {
		case err != nil:
			return err
		case piece.Total != extent.Members: // no need to wait for the commit to find that out
			return node.ErrChanged
		case piece.Longest > c.largest.Bytes:
			return errLongMember
		}
		bytes := piece.Bytes + piece.Members*overhead
		c.shared.Rates.Wait(ctx, 0, bytes)
		if err := c.watchTarget(trip{bytes: bytes}); err != nil {
			return err
		}
		if err := timed(func() error { return c.pair.TargetConn.AddPiece(c.pair.Uncancelled, staging, i, k.Type, piece) }); err != nil {
			return err
		}
		if from, copied = piece.Next, copied+piece.Members; from == 0 {
			c.shared.Rates.Wait(ctx, 1, 0)
			return nil
		}
		if piece.Members > 0 {
			perMember = max(bytes/piece.Members, perMember/2)
		}
		if err := wait.Sleep(c.pair.Uncancelled, pacer.Record(bytes, slowest)); err != nil {
			return err
		}
	}
}
