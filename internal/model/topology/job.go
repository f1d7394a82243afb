package topology

import (
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
)

// Dialect is a set of commands for atomic slot migration.
type Dialect int

// The dialects.
const (
	NoAtomic     Dialect = iota
	RedisAtomic          // CLUSTER MIGRATION, sent to the target
	ValkeyAtomic         // CLUSTER MIGRATESLOTS, sent to the source
)

// Controller is the end of a job that starts and cancels it. Redis would resume one cancelled on
// its source, and Valkey refuses a cancel on its target.
func (d Dialect) Controller(from, to NodeID) NodeID {
	if d == RedisAtomic {
		return to
	}
	return from
}

// MostJobRanges is how many slot ranges one job may name when this server is either end of it.
func (s Server) MostJobRanges() int {
	if s.Flavor == Valkey && strings.HasPrefix(s.Version, "9.0.") {
		return 6 // more outgrow a buffer that it then uses after freeing, and hang or crash it (valkey #3283)
	}
	return 1000
}

// JobState is how far an atomic migration has come.
type JobState int

// The states of a job.
const (
	JobRunning  JobState = iota
	JobRetrying          // Redis: it failed, and the target tries again until cancelled
	JobDone
	JobFailed
	JobCancelled
)

// Job is a server's record of an atomic migration.
type Job struct {
	ID       string
	From, To NodeID
	Slots    slot.Set
	State    JobState
	Message  string
	// Granted is true of a Valkey source that has told the target to take the slots. It holds its
	// clients' writes until it hears that the target has.
	Granted bool
	// Lapsed is true of such a source that heard nothing in time, and let its clients write again.
	Lapsed bool
}

// Active reports whether the job can still move its slots.
func (j Job) Active() bool { return j.State == JobRunning || j.State == JobRetrying }

// Jobs lists each unfinished atomic migration once, though both of its ends report it.
func (s *Snapshot) Jobs() []Job {
	var jobs []Job
	for _, n := range s.LivePrimaries() {
		for _, job := range n.Jobs {
			i := slices.IndexFunc(jobs, func(j Job) bool { return j.ID == job.ID })
			if i < 0 {
				jobs = append(jobs, job)
			} else if job.State == JobRetrying {
				jobs[i] = job
			}
		}
	}
	return jobs
}
