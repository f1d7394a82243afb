package ui

import (
	"fmt"
	"math"
	"time"

	"github.com/ctl/ctl/internal/model/text"
)

type sample struct {
	at       time.Time
	fraction float64
	count    int64
}

// rateWindow keeps a sample a second for the last half minute.
type rateWindow struct {
	samples []sample
	latest  sample
	unit    string
}

func (w *rateWindow) add(s sample, unit string) {
	const kept = 30
	w.latest, w.unit = s, unit
	if n := len(w.samples); n == 0 || s.at.Sub(w.samples[n-1].at) >= time.Second {
		w.samples = append(w.samples[max(n-kept, 0):], s)
	}
}

func (w *rateWindow) describe(now time.Time) string {
	first := w.samples[0]
	seconds, gained := now.Sub(first.at).Seconds(), w.latest.fraction-first.fraction
	if gained <= 0 {
		return ""
	}
	left := time.Duration(math.Ceil((1-w.latest.fraction)/gained*seconds)) * time.Second
	return fmt.Sprintf(", %s %s/s, %s left", text.Number(int64(float64(w.latest.count-first.count)/seconds)), w.unit, left)
}
