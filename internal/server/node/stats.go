package node

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/slot"
)

// Stat is a figure of CLUSTER SLOT-STATS.
type Stat string

// The figures. Only Redis has StatMemory, and only if slot statistics were on when it started.
const (
	statKeys       Stat = "key-count"
	StatMemory     Stat = "memory-bytes"
	StatCPU        Stat = "cpu-usec"
	StatNetworkIn  Stat = "network-bytes-in"
	StatNetworkOut Stat = "network-bytes-out"
)

// ErrNoStat is returned for a figure that the server has, but is not collecting.
var ErrNoStat = errors.New("the server does not collect that statistic")

// SlotStats adds up the figures for each slot that the node owns.
func (c *Conn) SlotStats(ctx context.Context, stats ...Stat) (map[slot.Slot]int64, error) {
	const slotsPerRequest = 128 // a longer reply would need a buffer that counts against maxmemory
	totals := map[slot.Slot]int64{}
	for first := slot.Slot(0); first < slot.Count; first += slotsPerRequest {
		entries, err := c.do(ctx, slotStats(slot.Range{First: first, Last: first + slotsPerRequest - 1})...).Slice()
		if err != nil {
			return nil, err
		}
		if err := c.addStats(totals, entries, stats...); err != nil {
			return nil, err
		}
	}
	return totals, nil
}

func slotStats(slots slot.Range) command {
	return command{"CLUSTER", "SLOT-STATS", "SLOTSRANGE", int(slots.First), int(slots.Last)}
}

// addStats adds the figures in a reply to slotStats to the totals.
func (c *Conn) addStats(totals map[slot.Slot]int64, entries []any, stats ...Stat) error {
	for _, entry := range entries {
		pair := array(entry)
		if len(pair) != 2 {
			return c.withAddr(ErrNoStat)
		}
		figures := fields(pair[1])
		for _, stat := range stats {
			if figures[string(stat)] == nil {
				return c.withAddr(ErrNoStat)
			}
			totals[slot.Slot(integer(pair[0]))%slot.Count] += integer(figures[string(stat)])
		}
	}
	return nil
}
