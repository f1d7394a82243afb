package transfer

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/server/usage"
)

const (
	mostScanned = 1000
	// mostSenders bounds the batches in memory, and with them the load on the cluster.
	mostSenders = 8
)

func (s *Servers) send(ctx context.Context, to *sink) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mostSenders)
	for _, n := range s.nodes {
		group.Go(func() (err error) {
			for i := 0; i < len(to.job.dbs) && err == nil; i++ {
				if r := (&serverReader{source: s, node: n, db: to.job.dbs[i], to: to}); to.job.Options.Move {
					err = r.moveAll(ctx)
				} else {
					err = r.copyAll(ctx)
				}
			}
			return err
		})
	}
	return group.Wait()
}

// scan passes a database's keys to visit, about count at a time.
func (s *Servers) scan(ctx context.Context, n *topology.Node, db topology.DB, count int, visit func([]node.Key) error) error {
	const betweenLooks = 100 * time.Millisecond
	conn, looked := s.conn(n).DB(db), time.Now()
	for cursor := node.Cursor(0); ctx.Err() == nil; {
		keys, next, err := conn.Scan(ctx, cursor, count, s.Match)
		if err == nil && time.Since(looked) > betweenLooks {
			var now topology.Vitals
			now, err = conn.Vitals(ctx)
			err, looked = cmp.Or(err, requireWholeScan(n, now)), time.Now()
		}
		if err == nil && len(keys) > 0 {
			err = visit(keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return context.Cause(ctx)
}

// serverReader sends one database of one server.
type serverReader struct {
	source *Servers
	node   *topology.Node
	db     topology.DB
	to     *sink
	// onlyDumps is set once the server has refused to give a string in any other way.
	onlyDumps atomic.Bool
}

func (r *serverReader) conn() *node.Conn { return r.source.conn(r.node).DB(r.db) }

func (r *serverReader) scan(ctx context.Context, visit func([]node.Key) error) error {
	keys, _ := r.batchSize()
	return r.source.scan(ctx, r.node, r.db, int(keys), visit)
}

// batchSize is smaller for a source whose replies could make it evict.
func (r *serverReader) batchSize() (keys, bytes int64) {
	if r.node.Memory.Tight() {
		const fewKeys, shareOfRoom = 100, 32
		return min(r.to.batchKeys, fewKeys), min(r.to.batchBytes, max(r.node.Memory.Max-r.node.Memory.Used, roomToRead)/shareOfRoom)
	}
	return r.to.batchKeys, r.to.batchBytes
}

func (r *serverReader) copyAll(ctx context.Context) error {
	const overlapping = 3 // while one batch is read, others are written
	group, ctx := errgroup.WithContext(ctx)
	scanned := make(chan []node.Key)
	for range overlapping {
		group.Go(func() (err error) {
			sizes := r.newSizer(ctx)
			for keys := range scanned {
				if keys, err = r.copyShortStrings(ctx, keys); err == nil {
					err = r.inBatches(ctx, sizes, keys, func(items []item) error { return r.copy(ctx, items) })
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(scanned)
		return r.scan(ctx, func(keys []node.Key) error {
			select {
			case scanned <- keys:
			case <-ctx.Done():
			}
			return nil
		})
	})
	return group.Wait()
}

func (r *serverReader) copy(ctx context.Context, items []item) error {
	keys := keysOf(items)
	reading, cancel := withTimeFor(ctx, keys)
	defer cancel()
	values, err := r.conn().Dump(reading, node.AsOwner, keys)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	read := time.Now()
	for i := range items {
		items[i].value, items[i].read = values[i], read
	}
	return r.to.put(ctx, r.db, items)
}

// moveAll takes one batch at a time, as a scan repeats keys while they are being deleted. A cluster's
// transactions take one slot each, so its keys are first gathered and sorted.
func (r *serverReader) moveAll(ctx context.Context) error {
	const mostGathered = 100_000
	sizes, bySlot, gathered := r.newSizer(ctx), map[slot.Slot][]node.Key{}, 0
	flush := func() error {
		for _, keys := range bySlot {
			slices.SortFunc(keys, func(a, b node.Key) int { return cmp.Compare(a.Name, b.Name) })
			err := r.inBatches(ctx, sizes, slices.Compact(keys), func(items []item) error { return r.to.move(ctx, r.conn(), r.db, items) })
			if err != nil {
				return err
			}
		}
		bySlot, gathered = map[slot.Slot][]node.Key{}, 0
		return nil
	}
	err := r.scan(ctx, func(keys []node.Key) error {
		if !r.node.Clustered {
			bySlot[0] = keys
			return flush()
		}
		for _, k := range keys {
			s := slot.ForKey(k.Name)
			bySlot[s] = append(bySlot[s], k)
		}
		if gathered += len(keys); gathered < mostGathered {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (r *serverReader) newSizer(ctx context.Context) *usage.Reader {
	const keysOfUnknownSize = 16 // in a batch, where the server withholds MEMORY
	sizes := usage.NewReader(r.to.job.Options.Limits.MaxStall, r.conn().Delay(ctx), r.node.Memory)
	sizes.Average = max(r.to.batchBytes/keysOfUnknownSize, min(usage.AverageKey(r.node.Vitals), r.to.batchBytes), 1)
	return sizes
}

// inBatches measures the keys, leaves out any that are too big, and passes on the others.
func (r *serverReader) inBatches(ctx context.Context, sizes *usage.Reader, keys []node.Key, send func([]item) error) error {
	if err := sizes.Measure(ctx, r.conn(), keys); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	items, bytes := make([]item, 0, len(keys)), int64(0)
	mostKeys, mostBytes := r.batchSize()
	for _, k := range keys {
		if blocked, err := r.leaveIfTooBig(ctx, k); err != nil {
			return err
		} else if blocked {
			continue
		}
		if len(items) > 0 && (bytes+k.Bytes > mostBytes || int64(len(items)) >= mostKeys) {
			if err := send(items); err != nil {
				return err
			}
			clear(items)
			items, bytes = items[:0], 0
		}
		items, bytes = append(items, item{key: k}), bytes+k.Bytes
	}
	if len(items) == 0 {
		return nil
	}
	return send(items)
}

func (r *serverReader) leaveIfTooBig(ctx context.Context, k node.Key) (bool, error) {
	if k.Bytes < guard.LeastValueLimit {
		return false, nil
	}
	typed, err := r.conn().Types(ctx, []node.Key{k})
	if err != nil || len(typed) == 0 {
		return false, err
	}
	big := r.to.job.bigValue(k, typed[0].Type.IsFlat())
	if big.IsBlocked() {
		r.to.count([]item{{key: k, fate: refused, refusal: big.Excess()}})
	}
	return big.IsBlocked(), nil
}
