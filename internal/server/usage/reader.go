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
	// Average, if not 0, is the size that each key gets where MEMORY USAGE is not available. Averaged
	// says whether that has happened.
	Average  int64
	Averaged bool

	// Most is the keys that it names from one slot at a time.
	Most int

	listing, sizing, recounting pace.Pacer
}

// NewReader keeps each round trip within stall, on top of the network's delay.
func NewReader(stall, delay time.Duration, memory topology.Memory) *Reader {
	pacer := func(floor, ceiling int64) pace.Pacer {
		return pace.Pacer{Target: stall, Delay: delay, Floor: floor, Ceiling: ceiling}
	}
	r := &Reader{Most: MostListed, listing: pacer(256, 4096), sizing: pacer(128, 4096), recounting: pacer(1<<18, 256<<20)}
	if memory.Tight() {
		const fitsReplyBuffer = 256
		r.Most, r.listing, r.sizing = fitsReplyBuffer, pacer(fitsReplyBuffer, fitsReplyBuffer), pacer(fitsReplyBuffer, fitsReplyBuffer)
	}
	return r
}

// List names up to limit keys in each slot. expected is about how many a slot has.
func (r *Reader) List(ctx context.Context, conn *node.Conn, slots []slot.Slot, expected func(slot.Slot) int64, limit int) ([][]node.Key, error) {
	lists := make([][]node.Key, 0, len(slots))
	cost := func(s slot.Slot) int64 { return 1 + min(expected(s), int64(limit)) }
	err := pace.Each(&r.listing, slots, cost, func(slots []slot.Slot) error {
		some, err := conn.ListKeys(ctx, slots, limit)
		lists = append(lists, some...)
		return err
	})
	return lists, err
}

// Read is List, with each key measured.
func (r *Reader) Read(ctx context.Context, conn *node.Conn, slots []slot.Slot, expected func(slot.Slot) int64, limit int) ([][]node.Key, error) {
	lists, err := r.List(ctx, conn, slots, expected, limit)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(lists...)
	if err := r.Measure(ctx, conn, all); err != nil {
		return nil, err
	}
	for i, keys := range lists {
		lists[i], all = all[:len(keys):len(keys)], all[len(keys):]
	}
	return lists, nil
}

// AverageKey is a node's memory for each of its keys.
func AverageKey(v topology.Vitals) int64 { return max(v.Memory.Data/max(v.Keys.Total(), 1), 1) }
