package compare

import (
	"testing"
	"time"
)

func TestJudge(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	in := func(left, skew time.Duration) life { return life{true, now.Add(left), now.Add(left), skew} }
	forever, hour := life{exists: true}, in(time.Hour, 0)
	for _, tc := range []struct {
		name           string
		source, target life
		sameValue      bool
		want           Kind
	}{
		{"equal", forever, forever, true, same},
		{"gone from both", life{}, life{}, false, same},
		{"missing", hour, life{}, false, Missing},
		{"extra", life{}, forever, false, Extra},
		{"expired between the readings", in(-time.Second, 0), life{}, false, same},
		{"about to expire in the cluster", life{}, in(time.Second, 0), false, same},
		{"expired first on a fast clock", in(30*time.Second, 0), life{skew: time.Minute}, false, same},
		{"missing on a slow clock", in(30*time.Second, 0), life{skew: -time.Minute}, false, Missing},
		{"value before expiry", forever, hour, false, OtherValue},
		{"expiry lost", hour, forever, true, OtherExpiry},
		{"expiry gained", forever, hour, true, OtherExpiry},
		{"a second late", hour, in(time.Hour+time.Second, 0), true, same},
		{"late", hour, in(time.Hour+3*time.Second, 0), true, OtherExpiry},
		{"early", hour, in(time.Hour-3*time.Second, 0), true, OtherExpiry},
		{"a slow reading", hour, life{true, now.Add(time.Hour), now.Add(time.Hour + time.Minute), 0}, true, same},
		{"same time left on a fast clock", hour, in(time.Hour, time.Minute), true, same},
		{"same time of day on a fast clock", hour, in(59*time.Minute, time.Minute), true, same},
		{"neither on a fast clock", hour, in(61*time.Minute, time.Minute), true, OtherExpiry},
	} {
		if got := judge(tc.source, tc.target, tc.sameValue, now); got != tc.want {
			t.Errorf("%s: got %d, want %d", tc.name, got, tc.want)
		}
	}
}
