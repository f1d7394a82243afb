package schedule

import (
	"cmp"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is how to move.
type Options struct {
	Engine   engine.Kind
	Pipeline int           // the most keys in one MIGRATE
	Timeout  time.Duration // the longest that a source waits for its target; 0 to derive it
	MaxStall time.Duration
	// MaxKeyStall is the longest that a key which cannot go in pieces may hold its source.
	MaxKeyStall time.Duration
	// LimitKeys and LimitBytes are per second, or 0 for no limit.
	LimitKeys, LimitBytes int64
	RescueDir             string
}

// StallBudget is the longest that one round trip may leave a source waiting on its target. The
// source answers nobody meanwhile, so by default it gives up before its peers would suspect it.
func (o Options) StallBudget(snap *topology.Snapshot) time.Duration {
	return cmp.Or(o.Timeout, snap.SafeNodeTimeout()*3/4)
}
