package guard

import (
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
)

// RequireFollower refuses a replica that could not load the primary's data. It needs a full
// snapshot, and passes a node that does not say what it runs.
func RequireFollower(primary, replica *topology.Node) error {
	if primary.Server.Version == "" || replica.Server.Version == "" {
		return nil
	}
	return RequireCompatible(primary, replica)
}

// CanFollow reports whether RequireFollower passes.
func CanFollow(primary, replica *topology.Node) bool { return RequireFollower(primary, replica) == nil }

// RequireWholeCopy refuses a replica whose promotion would lose some of its primary's keys.
func RequireWholeCopy(primary, replica *topology.Node) error {
	switch {
	case replica.IsTooSmallFor(primary):
		return failure.Refused.Errorf("%s uses more than its maxmemory, so as a primary it would evict keys or refuse writes", replica).Next("raise its maxmemory")
	case replica.HasEvictedKeysOf(primary):
		return failure.Refused.Errorf("%s has evicted keys that its primary %s still has", replica, primary).
			Next("raise its maxmemory, and have it copy the data again by restarting it without its data files")
	}
	return nil
}
