package topology

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Vitals is the part of Facts that INFO gives.
type Vitals struct {
	Server        Server
	RunID         string // changes when the server restarts
	Clock         UnixMilli
	Clustered     bool
	Keys          Keyspace
	Memory        Memory
	Replication   Replication
	Disk          Disk
	Traffic       Traffic
	Expired       int64            // keys, since the server started
	ExpiredFields int64            // of hashes, likewise
	Expiring      int64            // keys that have a time to live
	Modules       map[string]int64 // name to version
	// LibraryCount is known even to a user who may not list function libraries. It is -1 if the server does not say.
	LibraryCount int64
	// Rejected counts the replicated or imported commands that failed, which a server only logs.
	Rejected int64
	// LongestUptime is the most that the process can have run, and at most a second too much.
	LongestUptime time.Duration
}

// Traffic is what clients ask of a node. A figure is -1 if the server does not say.
type Traffic struct {
	Requests int64 // a second, as the server averages them over the last 1.6 s
	Clients  int64
	// Commands and Accepted count commands and connections since the server started.
	Commands, Accepted int64
}

// Disk is how a node's persistence is faring.
type Disk struct {
	SaveFailed, AppendFailed bool
	// LoadedKeys is the keys in the last snapshot that it read, or -1 if the server does not say.
	LoadedKeys int64
	// ExpiredAtLoad is the further keys of that snapshot that it skipped.
	ExpiredAtLoad int64
	// Changes counts the writes that no snapshot has yet. Each key that a command removes is one.
	Changes int64
	Saves   Saves
}

// Saves differs between two readings if a snapshot was saved in between.
type Saves struct {
	Running bool
	Count   int64 // of snapshots or, where the server does not say, of forks
	Last    int64 // in seconds since 1970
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

// AtLeast compares releases. Valkey continues Redis's numbers from 7.2.
func (s Server) AtLeast(major, minor int) bool {
	return slices.Compare(s.release(), []int{major, minor}) >= 0
}

// NoOlderThan compares releases, leaving patches out. It is false if either is unknown.
func (s Server) NoOlderThan(o Server) bool {
	return s.Version != "" && o.Version != "" && slices.Compare(s.release(), o.release()) >= 0
}

func (s Server) release() []int {
	var major, minor int
	_, _ = fmt.Sscanf(s.Version, "%d.%d", &major, &minor) // an unknown release is the oldest
	return []int{major, minor}
}

// ReplicatesMarksAndTrims reports whether the server's replicas run SETSLOT before it does, and on
// promotion delete the keys of slots that they neither own nor import. Valkey does from 9.0 on.
func (s Server) ReplicatesMarksAndTrims() bool {
	return s.Flavor == Valkey && s.AtLeast(9, 0)
}

// HoldsMarksInFailover reports whether a manual failover holds SETSLOT, as it does writes. Valkey does from 8.0 on.
func (s Server) HoldsMarksInFailover() bool { return s.Flavor == Valkey && s.AtLeast(8, 0) }

// MayHaveKeyMetadata reports whether a module may have attached data to keys of any type, which only
// a dump carries. Redis lets them from 8.6 on. Its own modules keep nothing there that they cannot rebuild.
func (v Vitals) MayHaveKeyMetadata() bool {
	if v.Server.Flavor != Redis || !v.Server.AtLeast(8, 6) {
		return false
	}
	for name := range v.Modules {
		if !slices.Contains([]string{"vectorset", "search", "ReJSON", "timeseries", "bf"}, name) {
			return true
		}
	}
	return false
}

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

// Replication is a node's position in its shard's stream of writes.
type Replication struct {
	IsPrimary bool
	Offset    int64
	LinkUp    bool // on a replica
	Syncing   bool // on a replica: it is receiving its primary's data
	Online    int  // on a primary: the replicas that follow the stream
	// SyncProgress changes while the node saves, receives or loads a snapshot.
	SyncProgress int64
	FullSyncs    int64 // on a primary: how many it has begun
	// NeverLinked is true of a replica that has not heard from its primary since it started.
	NeverLinked bool
	// History names the stream that Offset counts. After a promotion or a restart it continues
	// Previous, of which the node has everything before PreviousEnd.
	History, Previous HistoryID
	PreviousEnd       int64
	// Backlog is false on a primary that has had no replica, whose Offset does not advance.
	Backlog bool
	// NeedsReplicas is true with min-replicas-to-write, and GoodReplicas is those that count for it.
	NeedsReplicas bool
	GoodReplicas  int64
}

// HistoryID is a replication id.
type HistoryID string

// BroadcastsEachClaim is true of a server that tells every node of each imported slot that it takes.
// Working through those messages holds up the whole cluster.
func (s Server) BroadcastsEachClaim() bool { return !s.AtLeast(8, 0) }
