package classic

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// costPerKey is the bytes that take a server as long to move as one more key does.
const costPerKey = 1 << 10

// trip is the MIGRATE commands of one round trip, all for one database.
type trip struct {
	db          topology.DB
	batches     []node.Batch
	keys, bytes int64
}

func (t trip) cost() int64 { return t.bytes + t.keys*costPerKey }

// callsPerTrip is one unless the network's delay makes pipelining worthwhile. If the target freezes, each
// MIGRATE in a pipeline waits out its own timeout, so they have to share the source's budget.
func (c *copier) callsPerTrip() int {
	const workPerCall, shortestTimeout = 250 * time.Microsecond, time.Second
	return int(max(1, min(c.delay/workPerCall, c.transfer.Timeout/shortestTimeout)))
}

// nextTrip takes keys off the front of the lists: at least one, and no more than fit.
func (c *copier) nextTrip(lists []keyList) (trip, []keyList) {
	const shareOfASecond = 20
	mostKeys, mostBytes := c.shared.Rates.Within(time.Second/shareOfASecond, c.trips.Size(), c.trips.Size())
	mostBytes = min(mostBytes, c.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenDraining)/(4*schedule.SourcesPerTarget))
	if target := c.pair.TargetStatus.Memory; target.IsCache { // it evicts to buffer a request, too
		mostBytes = min(mostBytes, target.Max/100)
	}
	t := trip{db: lists[0].db}
	for len(lists) > 0 && lists[0].db == t.db && len(t.batches) < c.callsPerTrip() {
		keys, n := lists[0].keys, 0
		for ; n < min(len(keys), c.shared.Options.Pipeline); n++ {
			grown := trip{keys: t.keys + 1, bytes: t.bytes + keys[n].Bytes}
			if t.keys > 0 && (grown.cost() > c.trips.Size() || grown.keys > mostKeys || grown.bytes > mostBytes) {
				break
			}
			t.keys, t.bytes = grown.keys, grown.bytes
		}
		if n == 0 {
			break
		}
		t.batches = append(t.batches, node.Batch{Keys: keys[:n], Last: n == len(keys) && lists[0].whole})
		if lists[0].keys = keys[n:]; n == len(keys) {
			lists = lists[1:]
		}
	}
	return t, lists
}

// migrate sends one trip, and rests if even a small one held the source for long.
func (c *copier) migrate(t trip) error {
	if err := c.watchTarget(t); err != nil {
		return err
	}
	if err := c.requireNoFarKeys(t); err != nil {
		return err
	}
	transfer := c.transferFor(len(t.batches), t.bytes)
	spot, err := c.beginSpot(&transfer)
	if err != nil {
		return err
	}
	start := time.Now()
	sent, err := c.pair.SourceConn.DB(t.db).Migrate(c.pair.Uncancelled, transfer, t.batches...)
	if err != nil {
		c.recordUnanswered(t, node.IsTimeout(err) && c.isSourceFrozen())
		return fmt.Errorf("MIGRATE: %w", err)
	}
	rest := c.trips.Record(t.cost(), time.Since(start))
	c.record(t, sent.Outcomes, start)
	if err := cmp.Or(c.endSpot(spot, t, sent), c.settle(t, sent.Outcomes)); err != nil {
		return err
	}
	if c.offsetReads.Allow() || rest > 0 {
		if err := c.noteStored(); err != nil || rest == 0 {
			return err
		}
		return wait.Sleep(c.pair.Uncancelled, rest)
	}
	return nil
}

// requireNoFarKeys is for a source on which the script that lets such keys move cannot run, or may
// fail for lack of memory. The MIGRATE behind it would run all the same.
func (c *copier) requireNoFarKeys(t trip) error {
	source, conn := c.pair.SourceStatus, c.pair.SourceConn.DB(t.db)
	mayRunOut := source.Memory.Tight() && !source.Memory.EvictsAnyKey()
	if source.Expiring == 0 || (c.transfer.Scripts && !mayRunOut) {
		return nil
	}
	for _, b := range t.batches {
		lifetimes, err := conn.LifetimesAs(c.pair.Uncancelled, c.reader.Access, b.Keys)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(lifetimes, func(l node.Lifetime) bool { return l.TTL.IsFar() })
		if i < 0 || (c.transfer.Scripts && conn.Park(c.pair.Uncancelled, c.reader.Access, b) == nil) {
			continue
		}
		return failure.Incomplete.Errorf("key %s expires so late that MIGRATE would lose it", text.Key(b.Keys[i].Name)).
			Next("allow the user EVAL and PEXPIRE, with which ctl can move it, or remove its expiry with PERSIST")
	}
	return nil
}

// noteStored reads the target's offset, by which a successor can be shown to have the keys just
// sent, and waits if a replica has dropped out.
func (c *copier) noteStored() error {
	slots, now := slot.Of(c.justSent...), c.pair.TargetStatus.Mark
	if c.justSent = nil; slots.Empty() {
		return nil
	}
	if now.Replication.Backlog {
		var err error
		if now.Replication, err = c.pair.TargetConn.Stream(c.pair.Uncancelled); err != nil {
			return err
		}
	}
	c.shared.Ledger.Stored(slots, now)
	if now.Replication.Online < c.pair.TargetStatus.Replication.Online {
		return c.pair.ReadEnds(c.pair.Uncancelled)
	}
	return nil
}

// transferFor shares the source's patience among the MIGRATEs of a trip.
func (c *copier) transferFor(calls int, bytes int64) node.Transfer {
	transfer := c.transfer
	transfer.NoneExpire = c.pair.SourceStatus.Expiring == 0
	toRestore := time.Duration(float64(bytes) / guard.SlowestTransfer * float64(time.Second))
	const hiccup = 100 * time.Millisecond // a healthy target can take that long over a fork
	transfer.Timeout = max(transfer.Timeout/time.Duration(calls), 2*toRestore, hiccup)
	return transfer
}

// watchTarget reads the target again when its last figures are too old to vouch for this trip.
func (c *copier) watchTarget(t trip) error {
	// The payload sits in the target's query buffer while the keys are built from it.
	needed := guard.WithOverhead(t.keys, 2*t.bytes)
	const mostUnwatched, share = 8 << 20, 4 * schedule.SourcesPerTarget
	staleAfter := 250 * time.Millisecond
	if c.pair.TargetStatus.Memory.Max > 0 {
		staleAfter = max(10*time.Millisecond, 4*c.delay)
	}
	c.unwatched += needed
	if c.unwatched < min(mostUnwatched, c.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenDraining)/share) && time.Since(c.pair.TargetRead) < staleAfter {
		return nil
	}
	c.unwatched = needed
	if err := c.pair.ReadEnds(c.pair.Uncancelled); err != nil {
		return err
	}
	if needed > c.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenDraining) {
		return guard.NoRoom(failure.Incomplete, c.pair.Target, c.pair.TargetStatus.Memory, needed, guard.FullWhenDraining)
	}
	return nil
}

// settle deals with each batch's outcome. Keys that stay behind turn up in the next listing.
func (c *copier) settle(t trip, outcomes []node.Outcome) error {
	var cuts []pair.Cut
	var failed error
	for i, outcome := range outcomes {
		batch, err := t.batches[i], outcome.Err
		cut := pair.Cut{DB: t.db, Batch: batch, Outcome: outcome, Source: c.pair.SourceStatus.Mark, Target: c.pair.TargetStatus.Mark}
		switch {
		case node.IsBusyKey(err):
			err = c.resolveDuplicates(cut)
		case node.IsTransferCut(err) && c.sourceWins():
			cuts = append(cuts, cut)
		}
		if moved := outcome.Moved; moved > 0 {
			bytes := node.TotalBytes(batch.Keys) * moved / int64(len(batch.Keys))
			c.growth.expected -= bytes
			c.shared.Tracker.Moved(batch.Slot(), moved, bytes)
		}
		if err == nil {
			err = cmp.Or(outcome.ParkErr, c.unpark(t.db, outcome.Parked))
		}
		if err != nil && failed == nil {
			failed = fmt.Errorf("MIGRATE to %s: %w", c.pair.Target, err)
		}
	}
	if err := c.awaitAndSettle(cuts); err != nil && !pair.IsPassing(err) {
		return err
	}
	if node.IsOutOfMemory(failed) && c.pair.TargetStatus.Memory.IsCache { // its buffers may shrink
		return schedule.Passing(adviseOnMemory(failed))
	}
	return adviseOnMemory(failed)
}

func (c *copier) unpark(db topology.DB, keys []node.Key) error {
	if len(keys) == 0 {
		return nil
	}
	conn := c.pair.TargetConn.DB(db)
	defer func() { c.shared.Ledger.Ran(c.pair.Target, conn.TakeOwnCalls()) }()
	return conn.Unpark(c.pair.Uncancelled, keys)
}

func adviseOnMemory(err error) error {
	if node.IsOutOfMemory(err) {
		return failure.Incomplete.Errorf("%w", err).Next("raise maxmemory on the target")
	}
	return err
}
