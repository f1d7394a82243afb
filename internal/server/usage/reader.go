// Package usage measures what slots hold, in round trips small enough not to stall a server.
package usage

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
)

// MostListed bounds the keys named from one slot at a time, and with it ctl's memory.
const MostListed = 4096

// Reader lists and measures one node's keys.
type Reader struct {
	Access node.Access
	// TrustAbove is a size past which an estimate is good enough, the key being too big either way.
	TrustAbove int64
	// Average, if not 0, is the node's memory for each of its keys, and lets Measure skip most
	// keys when a sample of small ones accounts for that.
	Average int64

	// Most is the keys that it names from one slot at a time.
	Most int

	listing, sizing, recounting pace.Pacer
}

// NewReader keeps each round trip within stall, on top of the network's delay.
func NewReader(stall, delay time.Duration, memory topology.Memory) *Reader {
	pacer := func(floor, ceiling int64) pace.Pacer {
		return pace.Pacer{Target: stall, Delay: delay, Floor: floor, Ceiling: ceiling}
	}
	r := &Reader{Most: MostListed, listing: pacer(1024, 4096), sizing: pacer(256, 4096), recounting: pacer(1<<20, 256<<20)}
	if memory.Tight() {
		const fitsReplyBuffer = 256
		r.Most, r.listing, r.sizing = fitsReplyBuffer, pacer(fitsReplyBuffer, fitsReplyBuffer), pacer(fitsReplyBuffer, fitsReplyBuffer)
	}
	return r
}

// Read names and measures up to limit keys in each slot. expected is about how many a slot has.
func (r *Reader) Read(ctx context.Context, conn *node.Conn, slots []slot.Slot, expected func(slot.Slot) int64, limit int) ([][]node.Key, error) {
	var all []node.Key
	var counts []int
	cost := func(s slot.Slot) int64 { return 1 + min(expected(s), int64(limit)) }
	err := pace.Each(&r.listing, slots, cost, func(slots []slot.Slot) error {
		lists, err := conn.ListKeys(ctx, slots, limit)
		for _, keys := range lists {
			all, counts = append(all, keys...), append(counts, len(keys))
		}
		return err
	})
	if err == nil {
		err = r.Measure(ctx, conn, all)
	}
	if err != nil {
		return nil, err
	}
	lists := make([][]node.Key, len(slots))
	for i, n := range counts {
		lists[i], all = all[:n:n], all[n:]
	}
	return lists, nil
}

// Measure fills in the keys' sizes.
func (r *Reader) Measure(ctx context.Context, conn *node.Conn, keys []node.Key) error {
	const oneIn, fewestSampled = 16, 16
	if r.Average == 0 || r.Average > maybeExtrapolated || len(keys) < oneIn*fewestSampled {
		return r.measureEach(ctx, conn, keys)
	}
	var sample []node.Key
	for part := range slices.Chunk(keys, oneIn) {
		sample = append(sample, part[0])
	}
	if err := r.measureEach(ctx, conn, sample); err != nil {
		return err
	}
	mean := node.TotalBytes(sample) / int64(len(sample))
	if 2*r.Average > 3*mean || slices.ContainsFunc(sample, func(k node.Key) bool { return k.Bytes > maybeExtrapolated }) {
		return r.measureEach(ctx, conn, keys)
	}
	for i := range keys {
		keys[i].Bytes = mean
	}
	return nil
}

// A collection with more than sampled elements takes at least maybeExtrapolated bytes.
const sampled, maybeExtrapolated = 64, 2 << 10

func (r *Reader) measureEach(ctx context.Context, conn *node.Conn, keys []node.Key) error {
	err := pace.Each(&r.sizing, keys, pace.One, func(keys []node.Key) error {
		return conn.Measure(ctx, r.Access, keys, sampled)
	})
	if err != nil {
		return err
	}
	// One huge element among small ones would slip past a sample, so count those in full.
	var unsure []*node.Key
	for i, k := range keys {
		if k.Bytes >= maybeExtrapolated && k.Bytes <= r.TrustAbove {
			unsure = append(unsure, &keys[i])
		}
	}
	return pace.Each(&r.recounting, unsure, func(k *node.Key) int64 { return k.Bytes }, func(unsure []*node.Key) error {
		again := make([]node.Key, len(unsure))
		for i, k := range unsure {
			again[i] = *k
		}
		err := conn.Measure(ctx, r.Access, again, node.AllElements)
		for i, k := range unsure {
			*k = again[i]
		}
		return err
	})
}
