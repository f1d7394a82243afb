package migrate

import (
	"time"

	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Result is what a run did, whether or not it finished.
type Result struct {
	Done, Open, Left slot.Set
	// Unaccounted is the slots with keys that are missing, or cannot be shown to be safe.
	Unaccounted slot.Set
	// KeysBefore is what the slots held before they moved, and Keys what their targets then had.
	KeysBefore, Keys int64
	// Unverified is how many keys the slots lack that clients, expiry or eviction can have removed.
	Unverified int64
	// Evicted is the keys that the targets evicted during the run, and Eviction what the plan expected.
	Evicted  int64
	Eviction guard.Eviction
	Took     time.Duration
	// Primaries is who stood for each of the plan's primaries when a run stopped, as failovers change that.
	Primaries map[topology.NodeID]topology.NodeID
	Rescued   []rescue.File
}
