package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/pace"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/server/usage"
)

// courier carries a lane's keys with MIGRATE, a window of slots at a time. The classic engine and
// the gathering of stranded keys differ only in the marks that they set around it.
type courier struct {
	*lane
	delay    time.Duration
	largest  guard.SizeLimit
	transfer node.Transfer
	reader   *usage.Reader
	marks    *marker
	// The sizes of a window in keys, and of a round trip of MIGRATEs in cost.
	windows, trips pace.Pacer
	unwatched      int64       // bytes sent since the target was last read
	justSent       []slot.Slot // sent since the target's offset was last read
	offsetReads    *rate.Limiter
}

func newCourier(l *lane, access node.Access) *courier {
	c := &courier{lane: l, delay: l.src.Delay(l.steady), largest: guard.KeyLimit(l.snap, l.to)}
	c.transfer = node.Transfer{To: migrateAddr(l.from, l.to, l.Cluster.TLS != nil), Timeout: l.stallBudget(l.snap)}
	c.reader = usage.NewReader(l.MaxStall, c.delay, l.from.Memory)
	c.reader.Access, c.reader.TrustAbove = access, c.largest.Bytes
	c.marks = l.newMarker(l.steady, c.delay)
	// Multi-key commands on an open slot get TRYAGAIN, so a window lasts a fraction of a second,
	// or long enough for its fixed round trips not to dominate. Shorter ones would stall clients
	// more often, as every node syncs its nodes.conf at each handover.
	const windowTime, tripsPerWindow = 300 * time.Millisecond, 100
	c.windows = pace.Pacer{Target: max(windowTime, tripsPerWindow*c.delay), Floor: 256, Ceiling: 24 << 10}
	c.trips = pace.Pacer{Target: l.MaxStall, Delay: c.delay, Floor: 16 * costPerKey, Ceiling: 1 << 20}
	// At full speed, reading the target's offset after every trip would add a tenth to the move.
	const offsetsPerSecond = 200
	c.offsetReads = rate.NewLimiter(offsetsPerSecond, offsetsPerSecond/2)
	return c
}

// sourceWins reports whether clients see the source's copy of a key that both ends have.
func (c *courier) sourceWins() bool { return c.reader.Access == node.AsOwner }

// drain delivers keys until the source has none in the window, in any database. The look that finds
// none is the last thing before it returns, and is made of a node that still takes writes.
func (c *courier) drain(ctx context.Context, w *window, requireMarks func(slot.Set) error, deliver func(trip) error) error {
	const mostIdlePasses = 100
	for parcels, idle := w.parcels, 0; idle < mostIdlePasses; idle++ {
		if err := c.send(ctx, parcels, deliver); err != nil {
			return err
		}
		if err := c.readEnds(c.steady); err != nil {
			return err
		}
		if err := cmp.Or(requireMarks(w.slots), c.awaitWrites(w.slots)); err != nil {
			return err
		}
		next, err := c.read(w.slots, func(s slot.Slot) int64 { return w.unlisted[s] })
		if err != nil || len(next) == 0 {
			return err
		}
		if blocked := c.oversizedIn(next); len(blocked) > 0 {
			return guard.OversizedError(failure.Incomplete, blocked)
		}
		if len(parcels) == 0 || next[0].keys[0].Name != parcels[0].keys[0].Name {
			idle = 0
		}
		parcels = next
	}
	return fmt.Errorf("%s keeps listing keys in %s that MIGRATE does not move", c.from, w.slots.Phrase())
}

func (c *courier) send(ctx context.Context, parcels []parcel, deliver func(trip) error) error {
	for parcels = slices.Clone(parcels); len(parcels) > 0; {
		// Another lane's trouble may be urgent, and the next round picks these slots up again.
		if cause := context.Cause(ctx); isPassing(cause) {
			return cmp.Or(c.noteStored(), cause)
		}
		var t trip
		t, parcels = c.nextTrip(parcels)
		c.rates.wait(c.steady, t.keys, t.bytes)
		if err := deliver(t); err != nil {
			return err
		}
	}
	return c.noteStored()
}

// awaitWrites returns once the source accepts a write. A primary that is handing over to its replica
// holds writes but answers reads, and what it says then is about to stop being true.
func (c *courier) awaitWrites(open slot.Set) error {
	_, err := c.src.MigrateOne(c.steady, c.transfer, node.MissingKey(open))
	return err
}

// migrateAddr is the target as the source knows it. Listings give the port that matches ctl's own
// connection, while MIGRATE uses TLS exactly if the cluster bus does.
func migrateAddr(from, to *topology.Node, ctlUsesTLS bool) topology.Addr {
	addr := to.Addr
	if from.View.Sees(to) {
		addr = from.View.Member(to.ID).Addr
	}
	switch bus := from.Settings[topology.TLSCluster]; {
	case bus == "yes" && !ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.TLSPort, int64(addr.Port)))
	case bus == "no" && ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.PlainPort, int64(addr.Port)))
	}
	return addr
}
