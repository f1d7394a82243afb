package schedule

import (
	"testing"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestDurationFollowsTheBusiestNodeOrTheLimit(t *testing.T) {
	million := func(from, to topology.NodeID) Transfer {
		return Transfer{from, to, 1_000_000, 100 << 20, engine.Classic}
	}
	one := Options{}.Duration([]Transfer{million("a", "x")})
	for name, c := range map[string]struct {
		options   Options
		transfers []Transfer
		want      time.Duration
	}{
		"nothing":               {Options{}, nil, 0},
		"pairs run together":    {Options{}, []Transfer{million("a", "x"), million("b", "y")}, one},
		"one source sends both": {Options{}, []Transfer{million("a", "x"), million("a", "y")}, 2 * one},
		"a limit on keys":       {Options{LimitKeys: 1000}, []Transfer{million("a", "x"), million("b", "y")}, 2000 * time.Second},
		"a limit on bytes":      {Options{LimitKeys: 1_000_000, LimitBytes: 1 << 20}, []Transfer{million("a", "x")}, 100 * time.Second},
	} {
		if got := c.options.Duration(c.transfers); (got - c.want).Abs() > time.Millisecond {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
