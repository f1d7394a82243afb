package main

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"golang.org/x/sync/errgroup"
)

const senders, counterCount = 50, 4000

func counterKey(i int) string { return "counter:" + strconv.Itoa(i) }

// traffic increments counters at a fixed rate. A request's wait runs from when it was due, so a
// stall counts against every request that it delays.
type traffic struct {
	group errgroup.Group
	end   atomic.Pointer[time.Time]
	waits [senders][]time.Duration
}

func startTraffic(t testbed.T, b *bed) *traffic {
	tr, start, gap := &traffic{}, time.Now(), time.Second/time.Duration(*rate)
	t.Cleanup(func() { _, _ = tr.stop() })
	for sender, client := range b.clients {
		tr.group.Go(func() error {
			// counterCount is a multiple of senders, so each counter has one sender.
			for n := sender; ; n += senders {
				due, i := start.Add(time.Duration(n)*gap), n%counterCount
				time.Sleep(time.Until(due))
				if end := tr.end.Load(); end != nil && due.After(*end) {
					return nil
				}
				value, err := client.Do("INCR", counterKey(i))
				if err != nil {
					return err
				}
				tr.waits[sender] = append(tr.waits[sender], time.Since(due))
				if b.counts[i]++; value != b.counts[i] {
					return fmt.Errorf("counter %d is %v after %d increments", i, value, b.counts[i])
				}
			}
		})
	}
	return tr
}

// stop lets the overdue requests finish, and returns all the waits, shortest first.
func (tr *traffic) stop() ([]time.Duration, error) {
	now := time.Now()
	tr.end.CompareAndSwap(nil, &now)
	err := tr.group.Wait()
	return slices.Sorted(slices.Values(slices.Concat(tr.waits[:]...))), err
}
