// Package migrate runs a plan of slot moves: the checks before it, scheduling, pacing, both
// engines, recovery, and the verification at the end.
package migrate

import (
	"cmp"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// Engine is a way to move slots.
type Engine string

// The engines.
const (
	Auto    Engine = "auto"
	Classic Engine = "classic" // IMPORTING, MIGRATING, MIGRATE, NODE
	Atomic  Engine = "atomic"  // the servers' own slot migration
)

// Options is how to move.
type Options struct {
	Engine   Engine
	Pipeline int           // the most keys in one MIGRATE
	Timeout  time.Duration // the longest that a source waits for its target; 0 to derive it
	MaxStall time.Duration
	// LimitKeys and LimitBytes are per second, or 0 for no limit.
	LimitKeys, LimitBytes int64
	RescueDir             string
}

// stallBudget is the longest that one round trip may leave a source waiting on its target. The
// source answers nobody meanwhile, so by default it gives up before its peers would suspect it.
func (o Options) stallBudget(snap *topology.Snapshot) time.Duration {
	return cmp.Or(o.Timeout, snap.NodeTimeout()*3/4)
}
