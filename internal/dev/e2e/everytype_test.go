package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

const (
	binaryName  = "bin\x00\xff\r\n\x1b[2J name"
	farFuture   = 4_000_000_000_000 // in milliseconds, and a multiple of expiryGrain
	expiryGrain = 4000
)

// keyspace is a cluster or a standalone server, written and read without ctl.
type keyspace struct {
	t       *testing.T
	build   testbed.Build
	servers []*testbed.Server
	slots   []slot.Set
	clients [][]*redis.Client // by server and database
}

// newKeyspace starts a cluster of that many shards, or a standalone server for 0.
func newKeyspace(t *testing.T, build testbed.Build, shards int, lines ...string) *keyspace {
	t.Helper()
	k := &keyspace{t: t, build: build}
	config := testbed.Config{Build: build, Standalone: shards == 0, Lines: append(lines, loadBeads(t))}
	databases := 1
	if build.IsValkey && build.AtLeast(9, 0) {
		databases, config.Lines = 3, append(config.Lines, "cluster-databases 3")
	}
	if shards == 0 {
		databases, k.servers = 3, []*testbed.Server{testbed.Start(t, config)}
	} else {
		k.servers = testbed.Form(t, testbed.Shape{Config: config, Primaries: shards}).Servers
	}
	for _, s := range k.servers {
		var clients []*redis.Client
		for db := range databases {
			clients = append(clients, s.NewClient(db, time.Minute))
		}
		if k.clients = append(k.clients, clients); shards > 0 {
			k.slots = append(k.slots, s.Slots())
		}
	}
	return k
}

func (k *keyspace) addr() string { return k.servers[0].Addr() }

func (k *keyspace) hasFieldExpiry() bool {
	return k.build.AtLeast(9, 0) || !k.build.IsValkey && k.build.AtLeast(7, 4)
}

func (k *keyspace) hasDatabases() bool { return k.build.IsValkey && k.build.AtLeast(9, 0) }

// in runs a command on the owner of the key.
func (k *keyspace) in(db int, key string, args ...any) any {
	k.t.Helper()
	owner := max(slices.IndexFunc(k.slots, func(s slot.Set) bool { return s.Has(slot.ForKey(key)) }), 0)
	reply, err := k.clients[owner][db].Do(k.t.Context(), args...).Result()
	if err != nil {
		k.t.Fatalf("%v on %q: %v", args[0], key, err)
	}
	return reply
}

// do runs a command whose first argument is its key.
func (k *keyspace) do(name, key string, args ...any) any {
	k.t.Helper()
	return k.in(0, key, append([]any{name, key}, args...)...)
}

func (k *keyspace) flush() {
	for _, s := range k.servers {
		s.Do("FLUSHALL")
	}
}

func numbered(count int, words func(i int) []any) (all []any) {
	for i := range count {
		all = append(all, words(i)...)
	}
	return all
}

// fill writes every type in each of its encodings. The large collections take several pieces to read.
func (k *keyspace) fill() *keyspace {
	k.t.Helper()
	for i := range 60 {
		k.do("SET", "plain:"+strconv.Itoa(i), i)
	}
	for name, value := range map[string]string{
		"": "no name", binaryName: "\x00\xff", "string:empty": "", "string:compressed": strings.Repeat("ab", 500),
		"string:big": testbed.Strings{Prefix: "big", Count: 1, Size: 1<<20 + 100}.Value(0), "expiring": "soon",
	} {
		k.do("SET", name, value)
	}
	k.do("PFADD", "string:hll", "a", "b")
	k.do("BEADS.SET", "module")
	k.do("SADD", "set:integers", 1, -70000, 1<<40)
	for size, count := range map[string]int{"small": 3, "large": 1100} {
		member := func(i int) string { return "member-" + strconv.Itoa(i) }
		k.do("RPUSH", "list:"+size, numbered(count, func(i int) []any { return []any{member(i), i} })...)
		k.do("SADD", "set:"+size, numbered(count, func(i int) []any { return []any{member(i)} })...)
		k.do("ZADD", "zset:"+size, numbered(count, func(i int) []any { return []any{float64(i/2) / 10, member(i)} })...)
		k.do("ZADD", "zset:"+size, "-inf", "lowest", 1e100, "high")
		pairs := numbered(count, func(i int) []any { return []any{member(i), i} })
		k.do("HSET", "hash:"+size, pairs...)
		if k.hasFieldExpiry() {
			k.do("HSET", "fields:"+size, pairs...)
			k.do("HPEXPIREAT", "fields:"+size, farFuture+1, "FIELDS", 2, member(0), member(2))
		}
	}
	k.do("PEXPIREAT", "expiring", farFuture)
	k.do("PEXPIREAT", "hash:large", farFuture+expiryGrain)
	k.fillStreams()
	if k.hasDatabases() {
		k.in(2, "plain:1", "SET", "plain:1", "in another database")
	}
	if k.build.AtLeast(7, 0) {
		for _, s := range k.servers {
			s.Do("FUNCTION", "LOAD", "REPLACE", "#!lua name=kept\nredis.register_function('answer', function() return 42 end)")
		}
	}
	return k
}

func (k *keyspace) fillStreams() {
	const stream = "stream:groups"
	k.in(0, stream, "EVAL", "for i = 1, 600 do redis.call('XADD', KEYS[1], i .. '-1', 'n', i) end return 1", 1, stream)
	for _, group := range []string{"busy", "idle"} {
		k.in(0, stream, "XGROUP", "CREATE", stream, group, 0)
	}
	k.in(0, stream, "XREADGROUP", "GROUP", "busy", "ann", "COUNT", 550, "STREAMS", stream, ">")
	k.in(0, stream, "XREADGROUP", "GROUP", "busy", "bob", "COUNT", 5, "STREAMS", stream, ">")
	k.do("XACK", stream, "busy", "2-1")
	k.do("XDEL", stream, "3-1", "600-1")
	k.in(0, "stream:empty", "XGROUP", "CREATE", "stream:empty", "waiting", "$", "MKSTREAM")
}

// contents is every key and function library as text, the same for equal values on any server.
func (k *keyspace) contents() map[string]string {
	k.t.Helper()
	all := map[string]string{}
	for i, clients := range k.clients {
		for db, client := range clients {
			names, err := client.Keys(k.t.Context(), "*").Result()
			must(k.t, err)
			for _, name := range names {
				all[fmt.Sprintf("%d/%s", db, name)] = k.value(db, name) + k.expiry(client, name)
			}
		}
		if answer, err := k.servers[i].Try("FCALL", "answer", 0).Int(); i == 0 && err == nil {
			all["function"] = strconv.Itoa(answer)
		} else if (err == nil) != (all["function"] != "") {
			all["function"] = "on some primaries only"
		}
	}
	return all
}

func (k *keyspace) expiry(client *redis.Client, name string) string {
	at, err := client.Eval(k.t.Context(), `local left, now = redis.call('PTTL', KEYS[1]), redis.call('TIME')
		return left < 0 and 0 or now[1] * 1000 + now[2] / 1000 + left`, []string{name}).Int64()
	must(k.t, err)
	return fmt.Sprint(" until ", (at+expiryGrain/2)/expiryGrain)
}

func (k *keyspace) value(db int, name string) string {
	list := func(args ...any) []any { items, _ := k.in(db, name, args...).([]any); return items }
	var parts []string
	kind := fmt.Sprint(k.in(db, name, "TYPE", name))
	switch kind {
	case "string":
		parts = append(parts, fmt.Sprint(k.in(db, name, "GET", name)))
	case "list":
		parts = append(parts, fmt.Sprint(list("LRANGE", name, 0, -1)))
	case "set":
		for _, member := range list("SMEMBERS", name) {
			parts = append(parts, fmt.Sprint(member))
		}
	case "zset":
		for pair := range slices.Chunk(list("ZRANGE", name, 0, -1, "WITHSCORES"), 2) {
			score, err := strconv.ParseFloat(fmt.Sprint(pair[1]), 64)
			must(k.t, err)
			parts = append(parts, fmt.Sprint(pair[0], " ", score))
		}
	case "hash":
		pairs := slices.Collect(slices.Chunk(list("HGETALL", name), 2))
		times := slices.Repeat([]any{-1}, len(pairs))
		if k.hasFieldExpiry() {
			times = list(append([]any{"HPEXPIRETIME", name, "FIELDS", len(pairs)}, numbered(len(pairs), func(i int) []any { return pairs[i][:1] })...)...)
		}
		for i, pair := range pairs {
			parts = append(parts, fmt.Sprint(pair, times[i]))
		}
	case "stream":
		about := list("XINFO", "STREAM", name)
		parts = append(parts, fmt.Sprint(list("XRANGE", name, "-", "+"), about[slices.Index(about, any("last-generated-id"))+1]))
		for _, reply := range list("XINFO", "GROUPS", name) {
			group, _ := reply.([]any)
			parts = append(parts, fmt.Sprint(group[:8])) // name, consumers, pending and last delivered id
			for _, reply := range list("XPENDING", name, group[1], "-", "+", 1000) {
				entry, _ := reply.([]any)
				parts = append(parts, fmt.Sprintln(group[1], entry[0], entry[1], entry[3]))
			}
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%s %q", kind, parts)
}

func (k *keyspace) requireHolds(want map[string]string) {
	k.t.Helper()
	got := k.contents()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		if got[name] != want[name] {
			k.t.Fatalf("%q: got %.200q, want %.200q", name, got[name], want[name])
		}
	}
}
