package pace_test

import (
	"testing"
	"time"

	"github.com/ctl/ctl/internal/system/pace"
)

func TestPacerSettlesOnTheTargetAndRecovers(t *testing.T) {
	p := pace.Pacer{Target: 5 * time.Millisecond, Delay: 20 * time.Millisecond, Floor: 10, Ceiling: 10_000}
	for _, phase := range []struct {
		perItem  time.Duration
		wantSize int64
		rests    bool
	}{
		{10 * time.Microsecond, 500, false},
		{100 * time.Microsecond, 50, false},
		{10 * time.Millisecond, 10, true},
		{10 * time.Nanosecond, 10_000, false},
	} {
		var rest time.Duration
		for range 20 {
			rest = p.Record(p.Size(), p.Delay+time.Duration(p.Size())*phase.perItem)
		}
		if p.Size() != phase.wantSize || (rest > 0) != phase.rests {
			t.Errorf("at %s an item: size %d and rest %s, want %+v", phase.perItem, p.Size(), rest, phase)
		}
	}
}
