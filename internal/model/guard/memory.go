package guard

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// The margin narrows as a move goes on, so that what was admitted at one stage can finish in the next.
const (
	FullWhenPlanning topology.Percent = 90
	FullWhenOpening  topology.Percent = 94
	FullWhenDraining topology.Percent = 98
)

// WithOverhead adds what MEMORY USAGE leaves out: the tables that hold the keys and their expiry.
func WithOverhead(keys, bytes int64) int64 {
	const perKey = 48
	return bytes + keys*perKey
}

// LimitedCopies is a target, and those of its replicas that may evict keys by themselves.
func LimitedCopies(snap *topology.Snapshot, to *topology.Node) []*topology.Node {
	return slices.DeleteFunc(snap.LiveShardOf(to), func(n *topology.Node) bool {
		return n != to && (n.Memory.Max == 0 || n.Settings[topology.IgnoreMaxmemory] == "yes")
	})
}

// NoRoom is the error for a node that needed more bytes would take past full.
func NoRoom(kind failure.Kind, to *topology.Node, m topology.Memory, needed int64, full topology.Percent) error {
	return kind.Errorf("%s has no room for another %s: it uses %s, and ctl fills at most %d%% of its %s of %s",
		to, text.Bytes(needed), text.Bytes(m.Used), full, m.LimitName(), text.Bytes(m.Limit())).
		Next("raise maxmemory on the target, or give it fewer slots")
}

// RequireNoEviction is for when something else fills a target faster
// than ctl looks. before is the target when the run began, and may be nil.
func RequireNoEviction(before *topology.Node, now topology.Memory) error {
	if before == nil || !before.Live() || now.Evicted <= before.Memory.Evicted {
		return nil
	}
	return failure.Incomplete.Errorf("%s evicted %s during the move", before, text.Count(now.Evicted-before.Memory.Evicted, "key")).
		Next("raise maxmemory on it before moving more")
}
