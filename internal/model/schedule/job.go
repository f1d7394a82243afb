package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// JobLimits bounds one atomic job.
type JobLimits struct {
	Keys, Bytes int64
	Ranges      int
}

// JobBytes is small enough for progress to show and for the guards to act between jobs, but each
// job forks the source, so a large one is not forked more than a few times.
func JobBytes(source, target topology.Memory) int64 {
	const smallestJob, forksPerDataset = 128 << 20, 16
	return min(max(smallestJob, source.Data/forksPerDataset), target.RoomBelow(guard.FullWhenOpening)/(2*SourcesPerTarget))
}

// JobKeys bounds the stall at a job's end, when a Valkey source deletes all of the job's keys in one
// go. That costs by the key, as large values are freed in the background. Redis deletes in steps.
//
// Each job costs a fork and a tick of the server's cron, so maxStall adds to a floor. The floor rises
// with a large source, whose fork would stall it for longer than a smaller job's end.
func JobKeys(dialect topology.Dialect, source topology.Memory, maxStall time.Duration) int64 {
	const fewestKeys, timePerKey, bytesForkedPerKey = 70_000, time.Microsecond, 100 << 10
	if dialect != topology.ValkeyAtomic {
		return math.MaxInt64
	}
	return max(fewestKeys, source.Data/bytesForkedPerKey) + int64(maxStall/timePerKey)
}

// NextJob takes slots off the front of left: at least one, and no more than fit.
func NextJob(left slot.Set, most JobLimits, size func(slot.Slot) (keys, bytes int64)) slot.Set {
	left = slot.FromRanges(left.Ranges()[:min(len(left.Ranges()), most.Ranges)]...)
	var count int
	var keys, bytes int64
	for s := range left.Each() {
		slotKeys, slotBytes := size(s)
		if keys, bytes = keys+slotKeys, bytes+slotBytes; count > 0 && slotKeys > 0 && (keys > most.Keys || bytes > most.Bytes) {
			break
		}
		count++
	}
	return left.Head(count)
}

// IsMerelySlow reports whether a job's only trouble is an end that the cluster still counts as alive.
func IsMerelySlow(snap *topology.Snapshot, job topology.Job) bool {
	return job.State == topology.JobRunning && !slices.ContainsFunc([]topology.NodeID{job.From, job.To}, func(id topology.NodeID) bool {
		n := snap.Node(id)
		return n == nil || (!n.Live() && (n.Fault.Kind != topology.Frozen || snap.Suspected(id)))
	})
}
