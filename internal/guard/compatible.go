package guard

import (
	"maps"
	"math"
	"slices"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/topology"
)

// RequireCompatible refuses a target that could not load the source's keys.
func RequireCompatible(from, to *topology.Node) error {
	// Valkey numbers its own formats from 80, and reads Redis's only up to where the two parted.
	const lastShared, firstValkey = 11, 80
	v := from.PayloadVersion
	foreign := to.Server.Flavor == topology.Valkey && v > lastShared && v < firstValkey
	if to.PayloadVersion > 0 && (v > to.PayloadVersion || foreign) {
		return failure.Refused.Errorf("%s (%s) cannot read the keys of %s (%s, payload version %d)", to, to.Server, from, from.Server, v).
			Next("run the target on the same server as the source, or a newer one")
	}
	return RequireDatabases(from, to, from.Keys)
}

// RequireDatabases matters because a target that cannot SELECT restores the keys into database 0.
func RequireDatabases(from, to *topology.Node, keys topology.Keyspace) error {
	unknown := int64(1)
	if !to.Allowed(topology.CheckSettings) && to.Server == from.Server {
		unknown = math.MaxInt64
	}
	if highest := slices.Max(keys.DBs()); int64(highest) >= to.Settings.Int(topology.Databases, unknown) {
		return failure.Refused.Errorf("%s has keys in database %d, which %s does not have", from, highest, to).
			Next("start the target with the same cluster-databases")
	}
	return nil
}

// RequireSameLibraries refuses a target on which the functions that use the keys would be missing or differ.
func RequireSameLibraries(from, to *topology.Node) error {
	if from.Libraries != nil && to.Libraries != nil && !maps.Equal(from.Libraries, to.Libraries) {
		return failure.Refused.Errorf("function libraries differ: %s has %s, and %s has %s",
			from, health.DescribeLibraries(from.Libraries), to, health.DescribeLibraries(to.Libraries)).
			Next("load the same libraries on both; for a new node, running ctl add-node again copies them")
	}
	return nil
}
