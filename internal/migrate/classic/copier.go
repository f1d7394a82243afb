package classic

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/pace"
)

// copier copies a pair's keys with MIGRATE, a window of slots at a time. The classic engine and
// the gathering of stranded keys differ only in the marks that they set around it.
type copier struct {
	pair     *pair.Pair
	shared   *pair.Shared
	delay    time.Duration
	largest  guard.SizeLimit
	transfer node.Transfer
	reader   *usage.Reader
	marks    *Marker

	targetRunsTransactions func() bool
	// The sizes of a window in keys, and of a round trip of MIGRATEs in cost.
	windows, trips pace.Pacer
	unwatched      int64            // bytes sent since the target was last read
	justSent       []slot.Slot      // sent since the target's offset was last read
	marked         *continuity.Mark // the target, as the ledger was last given it
	offsetReads    *rate.Limiter
	returning      slot.Set // slots whose clients the owner had been sending to the source, until a roll-back
	growth         growth
}

func newCopier(p *pair.Pair, access node.Access) (c *copier, err error) {
	c = &copier{pair: p, shared: p.Shared, delay: p.SourceConn.Delay(p.Uncancelled), largest: guard.KeyLimit(p.Snapshot, p.Target)}
	c.transfer = node.Transfer{To: topology.MigrateAddr(p.Source, p.Target, p.Shared.Cluster.TLS != nil), Timeout: p.Shared.Options.StallBudget(p.Snapshot)}
	c.reader = usage.NewReader(p.Shared.Options.MaxStall, c.delay, p.Source.Memory)
	c.reader.Access, c.reader.Average = access, usage.AverageKey(p.Source.Vitals)
	c.marks = NewMarker(p.Uncancelled, p.Shared, c.delay)
	c.targetRunsTransactions = sync.OnceValue(func() bool { return p.TargetConn.RunsTransactions(p.Uncancelled) })
	// Multi-key commands on an open slot get TRYAGAIN, so a window lasts a fraction of a second,
	// or long enough for its fixed round trips not to dominate. Shorter ones would stall clients
	// more often, as every node syncs its nodes.conf at each handover.
	const windowTime, tripsPerWindow = 300 * time.Millisecond, 100
	c.windows = pace.Pacer{Target: max(windowTime, tripsPerWindow*c.delay), Floor: 256, Ceiling: 24 << 10}
	c.trips = pace.Pacer{Target: p.Shared.Options.MaxStall, Delay: c.delay, Floor: 8 * costPerKey, Ceiling: 1 << 20}
	// At full speed, reading the target's offset after every trip would add a tenth to the move.
	// Witnesses stand in for it after the other trips.
	const offsetsPerSecond, offsetsInARow = 50, 200
	c.offsetReads = rate.NewLimiter(offsetsPerSecond, offsetsInARow)
	c.transfer.Access, c.transfer.Sample = access, witnessesPerBatch
	c.transfer.Scripts, err = p.SourceConn.RunsScripts(p.Uncancelled)
	return c, err
}

// sourceWins reports whether clients see the source's copy of a key that both ends have.
func (c *copier) sourceWins() bool { return c.reader.Access == node.AsOwner }

func (c *copier) send(ctx context.Context, lists []keyList, deliver func(trip) error) error {
	for lists = slices.Clone(lists); len(lists) > 0; {
		// Another pair's trouble may be urgent, and the next round picks these slots up again.
		if cause := context.Cause(ctx); pair.IsPassing(cause) {
			return cmp.Or(c.noteStored(), cause)
		}
		var t trip
		t, lists = c.nextTrip(lists)
		c.shared.Rates.Wait(c.pair.Uncancelled, t.keys, t.bytes)
		if err := deliver(t); err != nil {
			return err
		}
	}
	return c.noteStored()
}

// awaitWrites returns once the source accepts a write. A primary that is handing over to its replica
// holds writes but answers reads, and what it says then is about to stop being true.
func (c *copier) awaitWrites(open slot.Set) error {
	return c.pair.SourceConn.AwaitWrites(c.pair.Uncancelled, c.transfer, open)
}
