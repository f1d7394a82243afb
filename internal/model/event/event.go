// Package event is what a run reports while it works.
package event

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/slot"
)

// Observer hears from a run, from any goroutine. It must never block.
type Observer interface {
	Progress(Progress)
	// Waiting is what holds the run up at the moment. It repeats while that lasts.
	Waiting(reason error)
	Notice(Notice)
}

// Progress is how far a run has come. The totals of keys and bytes are estimates, and a total
// that the work does not have is zero.
type Progress struct {
	Slots, TotalSlots int
	Keys, TotalKeys   int64
	Bytes, TotalBytes int64
	Open              slot.Set
}

// Notice is something that happened and that the operator should know.
type Notice struct {
	Kind Kind
	Text string
}

// Kind names what a notice is about.
type Kind string

// The kinds.
const (
	BatchInDoubt   Kind = "batch-in-doubt"  // a deleted key may come back
	EngineChanged  Kind = "engine-changed"  // atomic jobs failed, and the classic engine goes on
	JobAdopted     Kind = "job-adopted"     // a migration that was already running is waited for
	ImporterDied   Kind = "importer-died"   // a target died with slots open
	NodeRestarted  Kind = "node-restarted"  // a source or a target is another process
	MarksForgotten Kind = "marks-forgotten" // a source's heir took writes before it was marked
	RedundancyLost Kind = "redundancy-lost" // keys now have a single copy
	MovingBack     Kind = "moving-back"     // slots return to their source
	ValuesRescued  Kind = "values-rescued"  // values are being saved before they are dropped
	RollStep       Kind = "roll-step"       // a restart or a failover of a roll begins
	Stopping       Kind = "stopping"        // a signal has come
	EntryUnused    Kind = "entry-unused"    // a zone or weight of the context has no effect
	CopyRepeated   Kind = "copy-repeated"   // a primary was replaced, so every key is sent again
	NodesLeftOut   Kind = "nodes-left-out"  // the command did not reach every node
)

// Noticef makes a notice of this kind.
func (k Kind) Noticef(format string, args ...any) Notice {
	return Notice{k, fmt.Sprintf(format, args...)}
}
