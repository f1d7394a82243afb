package guard

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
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
func NoRoom(kind failure.Kind, to *topology.Node, m topology.Memory, needed int64, full topology.Percent) *failure.Error {
	return kind.Errorf("%s has no room for another %s: it uses %s, and ctl fills at most %d%% of its %s of %s",
		to, text.Bytes(needed), text.Bytes(m.Used), full, m.LimitName(), text.Bytes(m.Limit())).
		Advise(OrCache(m, "raise maxmemory on the target, or give it fewer slots"))
}

// OrCache is advice about a full node, which names --cache if that would help.
func OrCache(m topology.Memory, remedy string) advice.Advice {
	if m.Evicts() && !m.IsCache {
		remedy += "; if the cluster is a cache and may evict keys, add --cache"
	}
	return advice.Say("%s", remedy)
}

// RequireNoEviction is for when something else fills a target faster than ctl looks. before is the
// target when the run began, and may be nil.
func RequireNoEviction(before *topology.Node, now topology.Memory) error {
	if before == nil || !before.Live() || now.IsCache || before.Memory.IsCache || now.Evicted <= before.Memory.Evicted {
		return nil
	}
	return failure.Incomplete.Errorf("%s evicted %s during the move", before, text.Count(now.Evicted-before.Memory.Evicted, "key")).
		Advise(OrCache(now, "raise maxmemory on it before moving more"))
}

// Eviction is what caches are expected to drop to make room for new keys.
type Eviction struct{ Keys, Bytes int64 }

// Add counts a node that is to get that many keys and bytes.
func (e *Eviction) Add(n *topology.Node, keys, bytes int64) {
	e.drop(n.Memory.Overflow(bytes), n.Keys.Total()+keys, n.Memory.Data+bytes)
}

// Drop counts a node that has to free that many bytes.
func (e *Eviction) Drop(v topology.Vitals, bytes int64) { e.drop(bytes, v.Keys.Total(), v.Memory.Data) }

func (e *Eviction) drop(bytes, ofKeys, ofBytes int64) {
	if bytes > 0 {
		averageKey := max(ofBytes/max(ofKeys, 1), 1)
		e.Keys += max(bytes/averageKey, 1)
		e.Bytes += bytes
	}
}

// Note is a sentence for the plan, or empty if everything fits.
func (e Eviction) Note() string {
	if e.Bytes == 0 {
		return ""
	}
	return fmt.Sprintf("the cache will evict about %s and %s to make room", text.Count(e.Keys, "key"), text.Bytes(e.Bytes))
}
