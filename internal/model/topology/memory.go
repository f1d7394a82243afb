package topology

import (
	"math"
	"strings"
)

// Memory is a node's use of memory, in bytes.
type Memory struct {
	Used    int64 // what counts against Max
	Data    int64 // the part of Used that an empty server would not use
	RSS     int64
	Max     int64 // 0 for no limit
	System  int64
	Policy  string
	Evicted int64 // keys, since the server started
	// IsCache says that eviction is expected of this node, so that ctl may cause some.
	IsCache bool
	// HasVolatile says that it has keys which expire, the only ones that some policies evict.
	HasVolatile bool
}

// Caches says which nodes a run takes for caches. A node that cannot evict is never one.
type Caches int

// The choices.
const (
	NoCaches   Caches = iota
	FullCaches        // the nodes that live at their maxmemory already
	AllCaches
)

// Includes reports whether a node with that memory is one of them.
func (c Caches) Includes(m Memory) bool {
	return (c == AllCaches && m.Evicts()) || (c == FullCaches && m.LivesAtLimit())
}

// Limit is maxmemory, or the machine's memory where that is not set.
func (m Memory) Limit() int64 {
	if m.Max > 0 {
		return m.Max
	}
	return m.System
}

// LimitName says what Limit is.
func (m Memory) LimitName() string {
	if m.Max > 0 {
		return "maxmemory"
	}
	return "machine's memory"
}

// Evicts reports whether the node drops keys at its maxmemory.
func (m Memory) Evicts() bool { return m.Max > 0 && m.Policy != "noeviction" }

// EvictsAnyKey reports whether that includes keys which do not expire.
func (m Memory) EvictsAnyKey() bool { return m.Evicts() && !strings.HasPrefix(m.Policy, "volatile-") }

// Percent is how full a node may get.
type Percent int64

func (m Memory) reaches(full Percent) bool { return m.Max > 0 && m.Used*100 >= m.Max*int64(full) }

// NearlyFull reports whether the node is close to its maxmemory.
func (m Memory) NearlyFull() bool { return m.reaches(90) }

// LivesAtLimit reports whether the node stays at its maxmemory by evicting. One that has evicted
// dips below it whenever a large buffer is freed.
func (m Memory) LivesAtLimit() bool {
	return m.Evicts() && (m.NearlyFull() || (m.Evicted > 0 && m.reaches(75)))
}

// RoomBelow is the bytes that fit before the node is that full. It is negative past that. A cache has
// room for as long as it has keys to evict.
func (m Memory) RoomBelow(full Percent) int64 {
	if m.Limit() == 0 || (m.IsCache && (m.EvictsAnyKey() || m.HasVolatile)) {
		return math.MaxInt64
	}
	return m.Limit()/100*int64(full) - m.Used
}

// Overflow is how much a cache has to evict to take that many more bytes.
func (m Memory) Overflow(bytes int64) int64 {
	if !m.IsCache {
		return 0
	}
	return max(min(m.Used, m.Max)+bytes-m.Max, 0)
}

// Tight reports whether a large request or reply, whose buffers count against maxmemory, could
// make the node evict.
func (m Memory) Tight() bool {
	const ample = 16 << 20
	return m.Max > 0 && m.Max-m.Used < ample
}
