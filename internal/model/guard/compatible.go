package guard

import (
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

// RequireCompatible refuses a node that could not load the source's keys.
func RequireCompatible(from, to *topology.Node) error {
	if !topology.CanRead(from, to) {
		err := failure.Refused.Errorf("%s (%s) cannot read the keys of %s (%s)", describe(to), to.Server, from, from.Server)
		if to.Server.Flavor != from.Server.Flavor {
			return err.Next("run %s or later on %s; Redis and Valkey share data formats only up to that of Redis 7.2", from.Server, to)
		}
		return err.Next("upgrade %s to the same server version, or a newer one", to)
	}
	for _, name := range slices.Sorted(maps.Keys(from.Modules)) {
		if version, loaded := to.Modules[name]; !loaded || version < from.Modules[name] {
			return failure.Refused.Errorf("%s lacks the module %s (version %d) of %s, and would drop its keys", describe(to), name, from.Modules[name], from).
				Next("load the same modules on %s", to)
		}
	}
	return nil
}

// RequireWritable refuses a node that turns writes away.
func RequireWritable(n *topology.Node) error {
	if refusal := n.RefusesWrites(); refusal != nil {
		return failure.Refused.Errorf("%s refuses writes: it %s", describe(n), refusal.Why).Next("%s", refusal.Remedy)
	}
	return nil
}

func describe(n *topology.Node) string {
	if n.IsReplica() {
		return "replica " + n.String()
	}
	return n.String()
}

// RequireSameLibraries refuses a target on which the functions that use the keys would be missing or differ.
func RequireSameLibraries(from, to *topology.Node) error {
	if (from.Libraries == nil || to.Libraries == nil) && from.MayHaveLibraries() {
		return failure.Refused.Errorf("%s has function libraries, and this user may not compare them with those of %s", from, to).
			Next("allow the user FUNCTION LIST")
	}
	if from.Libraries != nil && to.Libraries != nil && !maps.Equal(from.Libraries, to.Libraries) {
		return failure.Refused.Errorf("function libraries differ: %s has %s, and %s has %s",
			from, health.DescribeLibraries(from.Libraries), to, health.DescribeLibraries(to.Libraries)).
			Next("load the same libraries on both; for a new node, running ctl add-node again copies them")
	}
	return nil
}
