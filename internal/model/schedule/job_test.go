package schedule

import (
	"math"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestNextJob(t *testing.T) {
	size := func(s slot.Slot) (keys, bytes int64) {
		if s >= 100 {
			return 0, 0
		}
		return 10, 1000
	}
	for _, tc := range []struct {
		name       string
		left, want slot.Set
		most       JobLimits
	}{
		{"all fit", slot.Span(0, 9), slot.Span(0, 9), JobLimits{100, 10000, 1}},
		{"keys", slot.Span(0, 9), slot.Span(0, 2), JobLimits{39, 10000, 1}},
		{"bytes", slot.Span(0, 9), slot.Span(0, 1), JobLimits{100, 2000, 1}},
		{"ranges", slot.Of(0, 1, 3, 5), slot.Of(0, 1, 3), JobLimits{100, 10000, 2}},
		{"never less than a slot", slot.Span(0, 9), slot.Of(0), JobLimits{0, -1, 1}},
		{"empty slots are free", slot.Span(99, 200), slot.Span(99, 200), JobLimits{1, 1, 1}},
	} {
		if got := NextJob(tc.left, tc.most, size); !got.Equal(tc.want) {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestJobKeys(t *testing.T) {
	for _, tc := range []struct {
		name     string
		dialect  topology.Dialect
		data     int64
		maxStall time.Duration
		want     int64
	}{
		{"the default", topology.ValkeyAtomic, 1 << 30, 10 * time.Millisecond, 80_000},
		{"a short stall keeps the floor", topology.ValkeyAtomic, 1 << 30, time.Millisecond, 71_000},
		{"a long stall", topology.ValkeyAtomic, 1 << 30, time.Second, 1_070_000},
		{"a slow fork raises the floor", topology.ValkeyAtomic, 25 << 30, 10 * time.Millisecond, 272_144},
		{"Redis has no such stall", topology.RedisAtomic, 1 << 30, time.Millisecond, math.MaxInt64},
	} {
		if got := JobKeys(tc.dialect, topology.Memory{Data: tc.data}, tc.maxStall); got != tc.want {
			t.Errorf("%s: got %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestJobBytes(t *testing.T) {
	small, large := topology.Memory{Data: 1 << 20}, topology.Memory{Data: 16 << 30}
	if got := JobBytes(small, topology.Memory{}); got != 128<<20 {
		t.Errorf("a small source: got %d", got)
	}
	if got := JobBytes(large, topology.Memory{}); got != 1<<30 {
		t.Errorf("a large source: got %d", got)
	}
	if got := JobBytes(large, topology.Memory{Max: 60 << 20}); got <= 0 || got > 10<<20 {
		t.Errorf("a small target: got %d", got)
	}
}
