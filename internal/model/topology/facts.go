package topology

import (
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
)

// Facts is what a node says about itself beyond CLUSTER NODES.
type Facts struct {
	Vitals
	StateOK  bool
	Settings Settings
	// HasStood is true if the process has ever asked for votes, or will not say.
	HasStood bool

	// The rest is known only in a full snapshot.
	Libraries      map[string]string // function library name to a digest of its code; nil if unknown
	PayloadVersion int               // of DUMP and MIGRATE; 0 if unknown
	Dialect        Dialect
	Jobs           []Job               // unfinished atomic migrations
	PastJobs       []Job               // the finished ones that it remembers, newest first
	Users          map[string]User     // nil if unknown
	Calls          Calls               // nil if unknown
	SlotKeys       map[slot.Slot]int64 // keys in each slot that has any, owned or not
	Hidden         int64               // keys in slots that the node does not own and does not reveal

	// Unrecorded is the importing slots that may hold copies of big keys whose record has been evicted.
	Unrecorded slot.Set
	// OtherShardsKeys is true of a replica that has been given another primary, and has none of its keys yet.
	OtherShardsKeys bool

	// AtAnnounced is what ctl met at the announced address of a node that answers only at another.
	AtAnnounced *Fault

	Denied []Check
}

// Check is a part of Facts that credentials may not allow, named with the commands that it takes.
type Check string

// The checks.
const (
	CheckState     Check = "cluster state (CLUSTER INFO)"
	CheckVitals    Check = "memory, versions and replica links (INFO)"
	CheckSettings  Check = "settings (CONFIG GET)"
	CheckLibraries Check = "function libraries (FUNCTION LIST)"
	CheckUsers     Check = "ACL users (ACL LIST or ACL USERS)"
	CheckJobs      Check = "atomic migrations (COMMAND INFO and the migration status command)"
	CheckKeys      Check = "stranded keys (MULTI, EXEC, DBSIZE, CLUSTER COUNTKEYSINSLOT)"
)

// MayHaveLibraries is false only if the node is known to have no function library.
func (f *Facts) MayHaveLibraries() bool {
	return len(f.Libraries) > 0 || (f.Libraries == nil && f.LibraryCount != 0)
}

// Allowed reports whether the node let ctl make the check.
func (f *Facts) Allowed(c Check) bool { return !slices.Contains(f.Denied, c) }
