// Package migrate runs a plan of slot moves: the checks before it, scheduling, pacing, both
// engines, recovery, and the verification at the end.
package migrate

import (
	"cmp"
	"time"

	"github.com/ctl/ctl/internal/rescue"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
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

// Progress is how far a run has come. The totals of keys and bytes are estimates.
type Progress struct {
	Slots, TotalSlots int
	Keys, TotalKeys   int64
	Bytes, TotalBytes int64
	Open              slot.Set
}

// Events hears from a run, from any goroutine.
type Events interface {
	Progress(Progress)
	// Notice is something that happened and that the operator should know.
	Notice(message string)
	// Waiting is what holds the run up at the moment. It repeats while that lasts.
	Waiting(what string)
}

// Result is what a run did, whether or not it finished.
type Result struct {
	Done, Open, Left slot.Set
	Keys, Bytes      int64
	Took             time.Duration
	Rescued          []rescue.File
}
