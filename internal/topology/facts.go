package topology

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ctl/ctl/internal/slot"
)

// Facts is what a node says about itself beyond CLUSTER NODES.
type Facts struct {
	Vitals
	StateOK  bool
	Settings Settings

	// The rest is known only in a full snapshot.
	Libraries      map[string]string // function library name to a digest of its code; nil if unknown
	PayloadVersion int               // of DUMP and MIGRATE; 0 if unknown
	Dialect        Dialect
	Jobs           []Job               // unfinished atomic migrations
	JobSlots       slot.Set            // of every atomic migration that it remembers
	SlotKeys       map[slot.Slot]int64 // keys in each slot that has any, owned or not
	Hidden         int64               // keys in slots that the node does not own and does not reveal

	Denied []Check
}

// Check is a part of Facts that credentials may not allow, named with the commands that it takes.
type Check string

// The checks.
const (
	CheckState     Check = "cluster state (CLUSTER INFO)"
	CheckVitals    Check = "memory, versions and replica links (INFO)"
	CheckSettings  Check = "settings (CONFIG GET)"
	CheckLibraries Check = "function libraries (FUNCTION LIST)"
	CheckJobs      Check = "atomic migrations (COMMAND INFO and the migration status command)"
	CheckKeys      Check = "stranded keys (MULTI, EXEC, DBSIZE, CLUSTER COUNTKEYSINSLOT)"
)

// Allowed reports whether the node let ctl make the check.
func (f *Facts) Allowed(c Check) bool { return !slices.Contains(f.Denied, c) }

// Vitals is the part of Facts that INFO gives.
type Vitals struct {
	Server      Server
	RunID       string // changes when the server restarts
	Clustered   bool
	Keys        Keyspace
	Memory      Memory
	Replication Replication
}

// Flavor is the product that a node runs.
type Flavor string

// The products.
const (
	Redis  Flavor = "redis"
	Valkey Flavor = "valkey"
)

// Server is a product and its version.
type Server struct {
	Flavor  Flavor
	Version string
}

func (s Server) String() string { return string(s.Flavor) + " " + s.Version }

// DB is a database number. Only Valkey has more than one in a cluster.
type DB int

// Keyspace counts keys in each database that has any.
type Keyspace map[DB]int64

// Total counts the keys of all databases.
func (k Keyspace) Total() (n int64) {
	for _, keys := range k {
		n += keys
	}
	return n
}

// DBs lists database 0 and every other one that holds keys.
func (k Keyspace) DBs() []DB {
	return slices.Compact(append([]DB{0}, slices.Sorted(maps.Keys(k))...))
}

// Memory is a node's use of memory, in bytes.
type Memory struct {
	Used    int64 // what counts against Max
	Data    int64 // the part of Used that an empty server would not use
	RSS     int64
	Max     int64 // 0 for no limit
	System  int64
	Policy  string
	Evicted int64 // keys, since the server started
}

// Limit is maxmemory, or the machine's memory where that is not set.
func (m Memory) Limit() int64 {
	if m.Max > 0 {
		return m.Max
	}
	return m.System
}

// Percent is how full a node may get.
type Percent int64

// RoomBelow is the bytes that fit before the node is that full. It is negative past that.
func (m Memory) RoomBelow(full Percent) int64 {
	if m.Limit() == 0 {
		return math.MaxInt64
	}
	return m.Limit()/100*int64(full) - m.Used
}

// Tight reports whether a large request or reply, whose buffers count against maxmemory, could
// make the node evict.
func (m Memory) Tight() bool {
	const ample = 16 << 20
	return m.Max > 0 && m.Max-m.Used < ample
}

// Replication is a node's position in its shard's stream of writes.
type Replication struct {
	IsPrimary bool
	Offset    int64
	LinkUp    bool // on a replica
	Syncing   bool // on a replica: it is receiving its primary's data
	Online    int  // on a primary: the replicas that follow the stream
}

// Setting is the name of a server configuration value.
type Setting string

// The settings that ctl reads.
const (
	NodeTimeout      Setting = "cluster-node-timeout"
	FullCoverage     Setting = "cluster-require-full-coverage"
	ReplicaMigration Setting = "cluster-allow-replica-migration"
	AnnounceIP       Setting = "cluster-announce-ip"
	EvictionPolicy   Setting = "maxmemory-policy"
	MaxBulkLen       Setting = "proto-max-bulk-len"
	QueryBufferLimit Setting = "client-query-buffer-limit"
	Databases        Setting = "cluster-databases"
	TLSCluster       Setting = "tls-cluster"
	TLSPort          Setting = "tls-port"
	PlainPort        Setting = "port"
	PrimaryUser      Setting = "masteruser"
	PrimaryAuth      Setting = "masterauth" // "yes" when set: the secret is never kept
)

// Settings holds the values that a node has and let us read.
type Settings map[Setting]string

// Int is a numeric setting, or fallback where it is unknown.
func (s Settings) Int(name Setting, fallback int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return fallback
}

// NodeTimeout is how long the node lets a peer stay silent before suspecting it.
func (s Settings) NodeTimeout() time.Duration {
	return time.Duration(s.Int(NodeTimeout, 15_000)) * time.Millisecond
}

// Dialect is a set of commands for atomic slot migration.
type Dialect int

// The dialects.
const (
	NoAtomic     Dialect = iota
	RedisAtomic          // CLUSTER MIGRATION, sent to the target
	ValkeyAtomic         // CLUSTER MIGRATESLOTS, sent to the source
)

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
}

// Active reports whether the job can still move its slots.
func (j Job) Active() bool { return j.State == JobRunning || j.State == JobRetrying }
