package pace

import (
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Spots says which batches to look for by name on the target, just after they were sent. That is
// close enough for clients to explain hardly anything, and too slow for every batch. So it is the
// first ones of a run, a steady sample, and those that follow counts which fell short.
type Spots struct {
	owed   atomic.Int64
	sample *rate.Limiter
	alerts *rate.Limiter
}

// SpotKeys is how many keys of such a batch are looked for.
const SpotKeys = 256

const spotsInARow = 64

// NewSpots starts a run.
func NewSpots() *Spots {
	const sampledPerSecond = 10
	s := &Spots{sample: rate.NewLimiter(sampledPerSecond, 1), alerts: rate.NewLimiter(1, 1)}
	s.owed.Store(spotsInARow)
	return s
}

// IsDue reports whether the next batch is one.
func (s *Spots) IsDue() bool { return s.owed.Add(-1) >= 0 || s.sample.Allow() }

// Alert follows counts that lack more than one key in 200, though clients may explain that.
func (s *Spots) Alert(missing, of int64) {
	if missing*200 > of && s.alerts.Allow() {
		s.owed.Store(spotsInARow)
	}
}
