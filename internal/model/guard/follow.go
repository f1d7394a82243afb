package guard

import "github.com/ctl/ctl/internal/model/topology"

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
