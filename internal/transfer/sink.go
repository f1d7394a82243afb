package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
	"github.com/ctl/ctl/internal/system/wait"
)

// sink is one pass of keys into the cluster. Many senders use it at once.
type sink struct {
	job    *Job
	router *router
	start  *topology.Snapshot
	events event.Observer
	rates  pace.Rates
	spots  *pace.Spots
	// batchKeys and batchBytes are the most that a sender passes at once.
	batchKeys, batchBytes int64

	mu       sync.Mutex
	result   Result
	added    int64 // keys that the cluster did not have, and that had not expired on arrival
	vanished int   // keys that a spot check missed
	rooms    map[topology.NodeID]*room
	used     map[*topology.Node]bool            // the primaries that were sent keys, as each snapshot showed them
	own      map[topology.NodeID]continuity.Own // the commands that ctl sent
}

func newSink(j *Job, r *router, events event.Observer) *sink {
	const perKey, bytesPerSecond, shareOfASecond = 10 * time.Microsecond, 100 << 20, 20
	limits, start := j.Options.Limits, r.current.Load().snap
	s := &sink{
		job: j, router: r, start: start, events: events, rates: pace.NewRates(limits.LimitKeys, limits.LimitBytes),
		spots:  pace.NewSpots(),
		result: Result{Left: append([]string{}, j.Left...)},
		rooms:  map[topology.NodeID]*room{}, used: map[*topology.Node]bool{}, own: map[topology.NodeID]continuity.Own{},
	}
	stall := min(limits.MaxStall, pace.DefaultStall) // larger batches only cost memory
	keys, bytes := s.rates.Within(time.Second/shareOfASecond, int64(stall/perKey), int64(stall.Seconds()*bytesPerSecond))
	s.batchKeys, s.batchBytes = max(keys, 1), max(bytes, 1)
	return s
}

// put stores the items and counts them.
func (s *sink) put(ctx context.Context, db topology.DB, items []item) error {
	s.throttle(ctx, items)
	err := s.router.retry(ctx, func(r *routes) error { return s.store(ctx, r, db, items) })
	s.count(items)
	return err
}

func (s *sink) throttle(ctx context.Context, items []item) {
	var bytes int64
	for i := range items {
		bytes += items[i].key.Bytes
	}
	s.rates.Wait(ctx, int64(len(items)), bytes)
}

// store writes each unsent value to its slot's owner, all owners at once.
func (s *sink) store(ctx context.Context, r *routes, db topology.DB, items []item) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	byOwner := map[*topology.Node][]*item{}
	for i := range items {
		if it := &items[i]; it.fate == unsent && it.value.Exists() {
			owner := r.owners[slot.ForKey(it.key.Name)]
			byOwner[owner] = append(byOwner[owner], it)
		}
	}
	errs := wait.All(slices.Collect(maps.Keys(byOwner)), func(n *topology.Node) error {
		return s.storeOn(context.WithoutCancel(ctx), r.snap, n, db, byOwner[n])
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !node.IsPassing(err) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

// storeOn never overwrites at the first attempt, so that it is known which keys are new.
func (s *sink) storeOn(ctx context.Context, snap *topology.Snapshot, n *topology.Node, db topology.DB, items []*item) error {
	release, err := s.reserve(ctx, snap, n, items)
	if half := len(items) / 2; errors.Is(err, errNoRoom) && half > 0 {
		if err := s.storeOn(ctx, snap, n, db, items[:half]); err != nil {
			return err
		}
		return s.storeOn(ctx, snap, n, db, items[half:])
	} else if err != nil {
		return err
	}
	defer release()
	conn := s.job.cluster.To(n).DB(db)
	busy, err := s.restore(ctx, conn, n, items, added)
	if err != nil {
		return err
	}
	var replace, compare []*item
	for _, it := range busy {
		if s.job.Options.Replace || it.ours {
			replace = append(replace, it)
		} else {
			compare = append(compare, it)
		}
	}
	if _, err := s.restore(ctx, conn, n, replace, replaced); err != nil {
		return err
	}
	return s.compareWithExisting(ctx, conn, n, compare)
}

// restore gives the stored items the fate, and returns those whose names are taken.
func (s *sink) restore(ctx context.Context, conn *node.Conn, n *topology.Node, items []*item, stored fate) (busy []*item, err error) {
	if len(items) == 0 {
		return nil, nil
	}
	keys, values, now := make([]node.Key, len(items)), make([]node.Value, len(items)), time.Now()
	for i, it := range items {
		keys[i], values[i] = it.key, it.value
		values[i].TTL = it.value.TTL.Less(now.Sub(it.read))
	}
	ctx, cancel := withTimeFor(ctx, keys)
	defer cancel()
	outcomes, err := conn.Restore(ctx, keys, values, node.Restoring{Replace: stored == replaced, LookFor: s.spotCheck(n, items)})
	s.mu.Lock()
	s.used[n], s.result.Changed = true, s.result.Changed || err != nil || slices.Contains(outcomes, nil)
	s.mu.Unlock()
	for i, outcome := range outcomes {
		switch {
		case outcome == nil:
			items[i].fate, items[i].primary = stored, n
		case errors.Is(outcome, node.ErrVanished):
			err = cmp.Or(s.noteVanished(n, items[i]), err)
		case node.IsBusyKey(outcome):
			busy = append(busy, items[i])
		case node.IsPassing(outcome) || node.IsOutOfMemory(outcome) || node.IsDenied(outcome):
			err = cmp.Or(err, outcome)
		default:
			items[i].refuse(node.Cause(outcome))
		}
	}
	return busy, err
}

// withTimeFor allows for big values on a slow network.
func withTimeFor(ctx context.Context, keys []node.Key) (context.Context, context.CancelFunc) {
	const least, slowestNetwork = 10 * time.Second, 1 << 20
	return context.WithTimeout(ctx, least+time.Duration(node.TotalBytes(keys)/slowestNetwork)*time.Second)
}

func (s *sink) count(items []item) {
	const mostNamed = 20
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.result
	for i := range items {
		switch it := &items[i]; it.fate {
		case added, replaced:
			r.Imported++
			if mayBeGone := it.mayHaveExpired(s.job.clockAhead); !mayBeGone && it.fate == added {
				s.added++
			} else if mayBeGone && it.fate == replaced {
				s.added--
			}
		case present:
			r.Present++
		case expired:
			r.Expired++
		case conflicts, refused:
			r.conflicts = r.conflicts || it.fate == conflicts
			if r.LeftKeys++; r.LeftKeys <= mostNamed {
				r.Left = append(r.Left, fmt.Sprintf("key %s: %s", text.Key(it.key.Name), it.refusal))
			}
		}
	}
	s.events.Progress(event.Progress{Keys: r.Imported + r.Present + r.Expired + r.LeftKeys, TotalKeys: max(s.job.Keys, 1)})
}
