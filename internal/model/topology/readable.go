package topology

import (
	"maps"
	"slices"
)

// CanRead reports whether one server can load what another dumps.
func CanRead(from, to *Node) bool {
	// Valkey numbers its own formats from 80, and reads Redis's only up to where the two parted.
	const lastShared, firstValkey = 11, 80
	written, readable := from.PayloadVersion, to.PayloadVersion
	if written == 0 || readable == 0 { // a user who may not dump functions has only the releases to go by
		shared := from.Server.Flavor == Redis && !from.Server.AtLeast(7, 3)
		return to.Server.NoOlderThan(from.Server) && (from.Server.Flavor == to.Server.Flavor || shared)
	}
	return written <= readable && (to.Server.Flavor != Valkey || written <= lastShared || written >= firstValkey)
}

// MissingModuleOf names a module of the primary that the replica n lacks, or is "". An older version
// counts as missing only while the replica is not in sync.
func (n *Node) MissingModuleOf(primary *Node) string {
	for _, name := range slices.Sorted(maps.Keys(primary.Modules)) {
		if version, loaded := n.Modules[name]; !loaded || (version < primary.Modules[name] && !n.InSync()) {
			return name
		}
	}
	return ""
}
