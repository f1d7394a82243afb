package continuity

import (
	"maps"
	"math"

	"github.com/ctl/ctl/internal/model/topology"
)

// Activity is what has changed a process's keys, besides ctl, between two marks.
type Activity struct {
	Wrote   bool // a client has run a write command, with or without effect
	Edited  bool // one that is not a plain deletion, and so not what a replica makes of a MIGRATE
	Flushed bool // one of them emptied a database
	// Asked counts ASKING, which a client sends before each command in a slot that is being imported.
	Asked int64
	// Arrived counts the keys that MIGRATE has brought.
	Arrived int64
	// Deleted is the most keys that clients can have removed.
	Deleted          int64
	Expired, Evicted int64
	// ExpiredFields counts fields of hashes, any of which may have been its key's last.
	ExpiredFields int64

	removals int64 // calls of commands that can remove keys
	changes  int64 // of any kind, or 0 if the server has lost count
}

// MostRemoved bounds the keys that can have gone without being lost.
func (a Activity) MostRemoved() int64 { return a.Deleted + a.Expired + a.ExpiredFields + a.Evicted }

// Plus adds the activity of another process.
func (a Activity) Plus(o Activity) Activity {
	a.Wrote = a.Wrote || o.Wrote
	a.Edited = a.Edited || o.Edited
	a.Flushed = a.Flushed || o.Flushed
	a.Asked += o.Asked
	a.Arrived += o.Arrived
	a.Deleted += o.Deleted
	a.Expired += o.Expired
	a.Evicted += o.Evicted
	a.ExpiredFields += o.ExpiredFields
	a.removals += o.removals
	return a
}

// AsDestination is the activity of a node that has been sent keys, where a flush excuses nothing.
func (a Activity) AsDestination() Activity {
	if a.Flushed {
		a.Deleted = 0
	}
	return a
}

// HavingGained narrows the activity of one process that has at least that many new keys, since each of
// those took a change too.
func (a Activity) HavingGained(keys int64) Activity {
	if a.changes > 0 {
		a.Deleted = min(a.Deleted, max(a.changes-keys, a.removals))
	}
	return a
}

// Own is what ctl itself has done to a process, which must not excuse a loss as a client's work would.
type Own struct {
	Calls   map[string]int64
	Changes int64
}

// Plus adds more of it.
func (o Own) Plus(more Own) Own {
	sum := Own{Calls: o.Calls, Changes: o.Changes + more.Changes}
	if len(more.Calls) > 0 {
		sum.Calls = maps.Clone(more.Calls)
		for name, count := range o.Calls {
			sum.Calls[name] += count
		}
	}
	return sum
}

// Without takes ctl's own work out of the counters.
func (m Mark) Without(own Own) Mark {
	m.Disk.Changes -= own.Changes
	if m.Calls == nil || len(own.Calls) == 0 {
		return m
	}
	m.Calls = maps.Clone(m.Calls)
	for name, count := range own.Calls {
		calls := m.Calls[name]
		calls.Ran -= count
		m.Calls[name] = calls
	}
	return m
}

// Birth is the mark of m's process when it started, with every counter at zero.
func (m Mark) Birth() Mark {
	born := Mark{Node: m.Node, Calls: topology.Calls{}}
	born.RunID = m.RunID
	born.Clock = m.Clock - min(m.Clock, topology.UnixMilli(m.LongestUptime.Milliseconds()))
	born.Disk.Saves.Running = true // loading an append-only file counts as changes, so their number says nothing
	return born
}

// SinceSnapshot is what m's process has done since the snapshot, or since it started if that was later.
func (m Mark) SinceSnapshot(start *topology.Snapshot) Activity {
	if before := start.Node(m.Node); before != nil && before.Live() {
		return m.activitySince(Of(before))
	}
	return m.activitySince(m.Birth())
}

func (m Mark) activitySince(earlier Mark) Activity {
	if m.RunID != earlier.RunID {
		a := m.activitySince(m.Birth())
		a.Expired += m.expiredWhileDown(earlier)
		return a
	}
	a := Activity{
		Expired:       max(m.Expired-earlier.Expired, 0),
		ExpiredFields: max(m.ExpiredFields-earlier.ExpiredFields, 0),
		Evicted:       max(m.Memory.Evicted-earlier.Memory.Evicted, 0),
	}
	allChanges, changesKnown := m.changesSince(earlier)
	wasReset := m.Traffic.Commands < earlier.Traffic.Commands
	if wasReset || m.Calls == nil || earlier.Calls == nil {
		// CONFIG RESETSTAT leaves the count of changes alone.
		a.Wrote, a.Edited, a.Deleted, a.Asked = true, true, allChanges, math.MaxInt32
		if wasReset {
			a.Expired, a.Evicted = m.Expired+earlier.Expiring, m.Memory.Evicted
		}
		return a
	}
	ran := tallyCalls(m.Calls, earlier.Calls)
	a.removals = ran.of(removesOne, removesMany, flushes)
	a.Edited = ran.of(removesOne, changes, mayChange) > 0
	a.Wrote = a.Edited || a.removals > 0
	a.Flushed = ran.of(flushes) > 0
	a.Asked, a.Arrived = ran.of(asks), ran.of(arrives)
	// An expired key that MIGRATE purges passes for one of ctl's own changes, though it is none.
	a.Deleted = ran.mostDeleted(allChanges+a.Expired, changesKnown, earlier.Keys.Total())
	if changesKnown {
		a.changes = allChanges
	}
	if m.ranForeignMigrate(earlier) { // its changes would pass for those of a DEL of many keys
		a.Deleted = min(a.Deleted, a.removals)
	}
	return a
}

func (m Mark) ranForeignMigrate(earlier Mark) bool {
	now, then := m.Calls["migrate"], earlier.Calls["migrate"]
	return now.Ran-then.Ran > now.Own.AtMost-then.Own.AtLeast
}

func (m Mark) expiredWhileDown(earlier Mark) int64 {
	if m.Disk.LoadedKeys < 0 { // this server does not count the keys that it skips while loading
		return earlier.Expiring
	}
	return m.Disk.ExpiredAtLoad
}

// changesSince is exact unless a save has ended in between, which takes from the server's count.
func (m Mark) changesSince(earlier Mark) (changes int64, exact bool) {
	now, then := m.Disk, earlier.Disk
	if then.Saves.Running || now.Saves != then.Saves {
		return max(now.Changes, 0), false
	}
	return max(now.Changes-then.Changes, 0), true
}

// Unseen estimates what a process did after its last mark, which it took to its end. It allows
// twice the rate seen since first, or over the life of the process.
func Unseen(first, last Mark, end topology.UnixMilli) Activity {
	const margin, shortest = 2, 250 // milliseconds; a briefer look says little about a rate
	gap := float64(end - min(end, last.Clock) + shortest)
	var keys float64
	for _, from := range []Mark{first, last.Birth()} {
		seen := last.activitySince(from)
		events := seen.removals + seen.Expired + seen.ExpiredFields + seen.Evicted
		span := max(last.Clock-min(last.Clock, from.Clock), shortest)
		keys = max(keys, margin*float64(events)*gap/float64(span))
	}
	return Activity{Deleted: int64(math.Ceil(keys))}
}
