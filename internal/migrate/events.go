package migrate

import (
	"time"

	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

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
	// Unaccounted is the slots with keys that are missing, or cannot be shown to be safe.
	Unaccounted slot.Set
	// KeysBefore is what the slots held before they moved, and Keys what their targets then had.
	KeysBefore, Keys int64
	Took             time.Duration
	// Primaries is who stood for each of the plan's primaries when a run stopped, as failovers change that.
	Primaries map[topology.NodeID]topology.NodeID
	Rescued   []rescue.File
}
