package migrate

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// rates holds all lanes together to the operator's limits. A nil limiter is no limit.
type rates struct{ keys, bytes *rate.Limiter }

func newRates(o Options) rates {
	limiter := func(perSecond int64) *rate.Limiter {
		if perSecond == 0 {
			return nil
		}
		const burstsPerSecond = 20
		l := rate.NewLimiter(rate.Limit(perSecond), int(max(perSecond/burstsPerSecond, 1)))
		l.AllowN(time.Now(), l.Burst()) // start empty, so that the limit holds from the first moment
		return l
	}
	return rates{limiter(o.LimitKeys), limiter(o.LimitBytes)}
}

// within lowers the amounts to what the limits allow in d.
func (r rates) within(d time.Duration, keys, bytes int64) (mostKeys, mostBytes int64) {
	lower := func(l *rate.Limiter, n int64) int64 {
		if l == nil {
			return n
		}
		return min(n, int64(float64(l.Limit())*d.Seconds()))
	}
	return lower(r.keys, keys), lower(r.bytes, bytes)
}

// wait returns once the amounts may be sent, or when ctx ends.
func (r rates) wait(ctx context.Context, keys, bytes int64) {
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
