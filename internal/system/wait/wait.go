// Package wait has the three ways in which ctl waits: for a time, for a condition, and for many nodes at once.
package wait

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d, or returns the reason why ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// Poll calls pending, often at first and then less, until it returns nil. Once limit has passed
// it gives up and returns what pending last said.
func Poll(ctx context.Context, limit time.Duration, pending func() error) error {
	const shortest, longest = time.Millisecond, 200 * time.Millisecond
	for start := time.Now(); ; {
		err, waited := pending(), time.Since(start)
		if err == nil || waited >= limit {
			return err
		}
		if err := Sleep(ctx, min(max(waited/40, shortest), longest)); err != nil {
			return err
		}
	}
}

// All calls visit for all items at once, and returns the results in the items' order.
func All[T, R any](items []T, visit func(T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = visit(item) })
	}
	wg.Wait()
	return results
}
