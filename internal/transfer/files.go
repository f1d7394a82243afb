package transfer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Files is RDB files as a source.
type Files struct {
	Paths []string // of backup folders, and of single files

	surveys []*survey
}

func (f *Files) String() string { return text.Escape(strings.Join(f.Paths, ", ")) }

// Count is how many RDB files there are.
func (f *Files) Count() int { return len(f.surveys) }

// send reads together the files whose slots differ. Others go in order, so that with --replace the last wins.
func (f *Files) send(ctx context.Context, to *sink) error {
	for rest := f.surveys; len(rest) > 0; {
		n, taken := 0, slot.Set{}
		for ; n < len(rest) && !taken.Overlaps(rest[n].file.Slots); n++ {
			taken = taken.Union(rest[n].file.Slots)
		}
		if err := sendTogether(ctx, rest[:n], to); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func sendTogether(ctx context.Context, files []*survey, to *sink) error {
	const mostReaders = 4
	senders, ctx := errgroup.WithContext(ctx)
	// Each batch takes a share of this, and a big value all of it.
	inFlight := semaphore.NewWeighted(mostSenders * to.batchBytes)
	var readers errgroup.Group
	readers.SetLimit(mostReaders)
	for _, s := range files {
		readers.Go(func() error {
			return s.batches(ctx, to, func(db topology.DB, items []item, bytes int64) error {
				share := min(max(bytes, to.batchBytes), mostSenders*to.batchBytes)
				if inFlight.Acquire(ctx, share) != nil {
					return context.Cause(ctx)
				}
				senders.Go(func() error {
					defer inFlight.Release(share)
					return to.put(ctx, db, items)
				})
				return nil
			})
		})
	}
	unread := readers.Wait()
	return cmp.Or(senders.Wait(), unread)
}

func (s *survey) batches(ctx context.Context, to *sink, send func(db topology.DB, items []item, bytes int64) error) error {
	var items []item
	var db topology.DB
	var bytes int64
	flush := func() (err error) {
		if len(items) > 0 {
			err = send(db, items, bytes)
		}
		items, bytes = make([]item, 0, min(len(items)+1, int(to.batchKeys))), 0
		return err
	}
	clock := to.job.clock()
	_, err := s.read(ctx, withValues, func(e rdb.Entry, _ slot.Slot) error {
		if !slices.Contains(to.job.dbs, e.DB) {
			return nil
		}
		if e.DB != db || bytes+e.Memory > to.batchBytes || int64(len(items)) == to.batchKeys {
			if err := flush(); err != nil {
				return err
			}
			db, clock = e.DB, to.job.clock()
		}
		it := item{key: keyOf(e), value: node.Value{Payload: e.Payload, ExpiresAt: topology.UnixMilli(e.ExpiresAt)}}
		if hasExpired(e, clock) {
			it.fate = expired
		}
		items, bytes = append(items, it), bytes+e.Memory
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func keyOf(e rdb.Entry) node.Key { return node.Key{Name: e.Key, Bytes: e.Memory + int64(len(e.Key))} }

func hasExpired(e rdb.Entry, clock topology.UnixMilli) bool {
	return e.ExpiresAt != 0 && topology.UnixMilli(e.ExpiresAt) < clock
}

func (*Files) finish(context.Context, *Result) error { return nil }
