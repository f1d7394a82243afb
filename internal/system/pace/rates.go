package pace

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// Rates holds all of a run's senders together to the operator's limits. A nil limiter is no limit.
type Rates struct{ keys, bytes *rate.Limiter }

// NewRates takes limits for a second, or 0 for none.
func NewRates(keys, bytes int64) Rates {
	limiter := func(perSecond int64) *rate.Limiter {
		if perSecond == 0 {
			return nil
		}
		const burstsPerSecond = 20
		l := rate.NewLimiter(rate.Limit(perSecond), int(max(perSecond/burstsPerSecond, 1)))
		l.AllowN(time.Now(), l.Burst()) // start empty, so that the limit holds from the first moment
		return l
	}
	return Rates{limiter(keys), limiter(bytes)}
}

// Within lowers the amounts to what the limits allow in d.
func (r Rates) Within(d time.Duration, keys, bytes int64) (mostKeys, mostBytes int64) {
	lower := func(l *rate.Limiter, n int64) int64 {
		if l == nil {
			return n
		}
		return min(n, int64(float64(l.Limit())*d.Seconds()))
	}
	return lower(r.keys, keys), lower(r.bytes, bytes)
}

// Wait returns once the amounts may be sent, or when ctx ends.
func (r Rates) Wait(ctx context.Context, keys, bytes int64) {
	charge := func(l *rate.Limiter, n int64) {
		for l != nil && n > 0 {
			part := min(n, int64(l.Burst())) // WaitN takes no more at once
			if l.WaitN(ctx, int(part)) != nil {
				return
			}
			n -= part
		}
	}
	charge(r.keys, keys)
	charge(r.bytes, bytes)
}
