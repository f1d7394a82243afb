package node

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/topology"
)

// info is the name:value lines of INFO or CLUSTER INFO.
type info map[string]string

const modulePrefix = "module:"

func parseInfo(replies ...*redis.Cmd) info {
	lines := 0
	for _, reply := range replies {
		lines += strings.Count(str(reply.Val()), "\n")
	}
	in := make(info, lines)
	for _, reply := range replies {
		for line := range strings.Lines(str(reply.Val())) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				if name == "module" { // the one name that repeats
					module, _, _ := strings.Cut(strings.TrimPrefix(value, "name="), ",")
					name = modulePrefix + module
				}
				in[name] = value
			}
		}
	}
	return in
}

func (in info) int(name string) int64 { return in.intOr(name, 0) }

func (in info) intOr(name string, absent int64) int64 {
	if n, err := strconv.ParseInt(in[name], 10, 64); err == nil {
		return n
	}
	return absent
}

// part reads one number from a value such as "keys=5,expires=0".
func (in info) part(name, part string) int64 {
	for pair := range strings.SplitSeq(in[name], ",") {
		if value, ok := strings.CutPrefix(pair, part+"="); ok {
			n, _ := strconv.ParseInt(value, 10, 64)
			return n
		}
	}
	return 0
}

func (in info) vitals(caches topology.Caches) topology.Vitals {
	v := topology.Vitals{
		Server:    topology.Server{Flavor: topology.Redis, Version: in["redis_version"]},
		RunID:     in["run_id"],
		Clock:     topology.UnixMilli(max(in.int("server_time_usec"), 0) / 1000),
		Clustered: in["cluster_enabled"] == "1",
		Keys:      topology.Keyspace{},
		Memory: topology.Memory{
			Used:    in.int("used_memory") - in.int("mem_not_counted_for_evict"),
			Data:    max(in.int("used_memory")-in.int("used_memory_startup"), 0),
			RSS:     in.int("used_memory_rss"),
			Max:     in.int("maxmemory"),
			System:  in.int("total_system_memory"),
			Policy:  in["maxmemory_policy"],
			Evicted: in.int("evicted_keys"),
		},
		Replication: in.replication(),
		Traffic: topology.Traffic{
			Requests: in.intOr("instantaneous_ops_per_sec", -1), Clients: in.intOr("connected_clients", -1),
			Commands: in.int("total_commands_processed"), Accepted: in.int("total_connections_received"),
		},
		Disk: topology.Disk{
			SaveFailed: in["rdb_last_bgsave_status"] == "err", AppendFailed: in["aof_enabled"] == "1" && in["aof_last_write_status"] == "err",
			LoadedKeys: in.intOr("rdb_last_load_keys_loaded", -1), ExpiredAtLoad: in.int("rdb_last_load_keys_expired"),
			Changes: in.int("rdb_changes_since_last_save"),
			Saves: topology.Saves{
				Running: in["rdb_bgsave_in_progress"] == "1",
				Count:   in.intOr("rdb_saves", in.int("total_forks")),
				Last:    in.int("rdb_last_save_time"),
			},
		},
		Expired:       in.int("expired_keys"),
		ExpiredFields: in.int("expired_subkeys") + in.int("expired_fields"),
		Modules:       map[string]int64{},
		LibraryCount:  in.intOr("number_of_libraries", -1),
		Rejected:      in.int("unexpected_error_replies"),
	}
	// A server counts its uptime from the start of the second in which it began.
	v.LongestUptime = time.Duration(in.int("uptime_in_seconds"))*time.Second + time.Duration(in.intOr("server_time_usec", 999_999)%1e6)*time.Microsecond
	if version, ok := in["valkey_version"]; ok {
		v.Server = topology.Server{Flavor: topology.Valkey, Version: version}
	}
	for name := range in {
		if number, ok := strings.CutPrefix(name, "db"); ok {
			if db, err := strconv.Atoi(number); err == nil && in.part(name, "keys") > 0 {
				v.Keys[topology.DB(db)] = in.part(name, "keys")
				v.Expiring += in.part(name, "expires")
			}
		}
		// Valkey 9.1 lists its built-in script engine as a module.
		if module, ok := strings.CutPrefix(name, modulePrefix); ok && module != "lua" {
			v.Modules[module] = in.part(name, "ver")
		}
	}
	v.Memory.IsCache = caches.Includes(v.Memory)
	v.Memory.HasVolatile = v.Expiring > 0
	return v
}

func (in info) replication() topology.Replication {
	down := in.int("master_link_down_since_seconds")
	r := topology.Replication{
		IsPrimary:     in["role"] == "master",
		Offset:        cmp.Or(in.int("slave_repl_offset"), in.int("master_repl_offset")),
		LinkUp:        in["master_link_status"] == "up",
		Syncing:       in["master_sync_in_progress"] == "1",
		SyncProgress:  in.int("current_save_keys_processed") + in.int("master_sync_read_bytes") + in.int("loading_loaded_bytes"),
		FullSyncs:     in.int("sync_full"),
		NeverLinked:   down < 0 || down > in.int("uptime_in_seconds")+1, // 6.2 counts from 1970
		History:       topology.HistoryID(in["master_replid"]),
		Previous:      topology.HistoryID(in["master_replid2"]),
		PreviousEnd:   in.int("second_repl_offset"),
		Backlog:       in["repl_backlog_active"] == "1",
		NeedsReplicas: in["min_slaves_good_slaves"] != "",
		GoodReplicas:  in.int("min_slaves_good_slaves"),
	}
	for name, value := range in {
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			r.Online++
		}
	}
	return r
}

// Stream reads where a primary's stream of writes stands. It costs a fraction of Vitals.
func (c *Conn) Stream(ctx context.Context) (topology.Replication, error) {
	reply := c.do(ctx, "INFO", "replication")
	return parseInfo(reply).replication(), reply.Err()
}

// Vitals reads the node's memory, keyspace and replication state.
func (c *Conn) Vitals(ctx context.Context) (topology.Vitals, error) {
	reply := c.do(ctx, "INFO")
	return parseInfo(reply).vitals(c.pool.Caches), reply.Err()
}

// MigrateCalls counts the MIGRATE commands that the node has run, for any client.
func (c *Conn) MigrateCalls(ctx context.Context) (int64, error) {
	reply := c.do(ctx, "INFO", "commandstats")
	calls := parseInfo(reply).calls()
	if reply.Err() == nil && calls == nil {
		return 0, c.withAddr(errors.New("INFO has no counts of commands"))
	}
	return calls["migrate"].Ran, reply.Err()
}
