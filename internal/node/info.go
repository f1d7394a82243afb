package node

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/topology"
)

// info is the name:value lines of INFO or CLUSTER INFO.
type info map[string]string

func parseInfo(replies ...*redis.Cmd) info {
	in := info{}
	for _, reply := range replies {
		for line := range strings.Lines(str(reply.Val())) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				in[name] = value
			}
		}
	}
	return in
}

func (in info) int(name string) int64 {
	n, _ := strconv.ParseInt(in[name], 10, 64)
	return n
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

func (in info) vitals() topology.Vitals {
	v := topology.Vitals{
		Server:    topology.Server{Flavor: topology.Redis, Version: in["redis_version"]},
		RunID:     in["run_id"],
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
		Replication: topology.Replication{
			IsPrimary: in["role"] == "master",
			Offset:    cmp.Or(in.int("slave_repl_offset"), in.int("master_repl_offset")),
			LinkUp:    in["master_link_status"] == "up",
			Syncing:   in["master_sync_in_progress"] == "1",
		},
	}
	if version, ok := in["valkey_version"]; ok {
		v.Server = topology.Server{Flavor: topology.Valkey, Version: version}
	}
	for name, value := range in {
		if number, ok := strings.CutPrefix(name, "db"); ok {
			if db, err := strconv.Atoi(number); err == nil && in.part(name, "keys") > 0 {
				v.Keys[topology.DB(db)] = in.part(name, "keys")
			}
		}
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			v.Replication.Online++
		}
	}
	return v
}

// Vitals reads the node's memory, keyspace and replication state.
func (c *Conn) Vitals(ctx context.Context) (topology.Vitals, error) {
	reply := c.do(ctx, "INFO")
	return parseInfo(reply).vitals(), reply.Err()
}

// MigrateCalls counts the MIGRATE commands that the node has run, for any client.
func (c *Conn) MigrateCalls(ctx context.Context) (int64, error) {
	reply := c.do(ctx, "INFO", "commandstats")
	return parseInfo(reply).part("cmdstat_migrate", "calls"), reply.Err()
}

// ClientNames lists the distinct names of connected clients that start with prefix.
func (c *Conn) ClientNames(ctx context.Context, prefix string) (map[string]bool, error) {
	list, err := c.do(ctx, "CLIENT", "LIST", "TYPE", "normal").Text()
	names := map[string]bool{}
	for field := range strings.FieldsSeq(list) {
		if name, ok := strings.CutPrefix(field, "name="); ok && strings.HasPrefix(name, prefix) {
			names[name] = true
		}
	}
	return names, err
}
