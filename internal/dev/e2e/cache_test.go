package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

const cachePolicy = "allkeys-lru"

// unwrittenSlot is one that a cache's application leaves alone. To roll back any other can harm a write, and so exits 1.
const unwrittenSlot = 2

// fullCache is a trio with replicas, whose every node is at its maxmemory, under the application.
type fullCache struct {
	trio
	app       *testbed.Application
	maxMemory int64
}

func newFullCache(t *testing.T, shape testbed.Shape) fullCache {
	t.Helper()
	shape.Replicas = 1
	x := fullCache{trio: newTrio(t, shape)}
	x.maxMemory = x.FillCache(cachePolicy)
	x.app = x.Write(testbed.Workload{Slots: slot.Span(0, 599).Minus(slot.Of(unwrittenSlot)), Cache: true})
	return x
}

func (x fullCache) verify() {
	x.t.Helper()
	x.app.Verify()
	x.Settle()
	x.RequireWhole()
}

// needsTheFlag requires a refusal that names --cache and writes nothing, and then runs the command with it.
func (x fullCache) needsTheFlag(args ...string) outcome {
	x.t.Helper()
	readOnly(x.t).run(x.t, args...).exits(4, "--cache")
	return ctl(x.t, append(slices.Clone(args), "--cache")...).exits(0)
}

// evicts is needsTheFlag for a command that brings keys to a full node, and must say what that costs.
func (x fullCache) evicts(args ...string) {
	x.t.Helper()
	x.needsTheFlag(args...).exits(0, "will evict about", "evicted")
}

func (o outcome) evicted() (keys int64) {
	o.t.Helper()
	var doc struct{ Evicted int64 }
	must(o.t, json.Unmarshal([]byte(o.stdout), &doc))
	return doc.Evicted
}

// requireEvictions holds the figure in a command's JSON to what the server has counted meanwhile.
func requireEvictions(s *testbed.Server, run func() outcome) {
	s.FillUntilItEvicts() // it regains room as an earlier command's buffers are freed
	before := s.Number("evicted_keys")
	o := run().exits(0)
	o.t.Helper()
	counted := s.Number("evicted_keys") - before
	// The application evicts a little too, on every node.
	if got := o.evicted(); got < counted/2 || got > 2*counted || got == 0 {
		o.t.Fatalf("%s evicted %d keys, but got %s", s.Addr(), counted, o)
	}
}

func TestCacheIsFixedWithNoFlag(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	x.halfMove(1)
	ctl(t, x.fix()...).exits(0)
	equal(t, "the owner after a fix", x.OwnerOf(1), x.b)

	x.halfMove(unwrittenSlot)
	x.Load(testbed.Strings{Prefix: testbed.Tag(3), Count: 200, Size: 500}) // takes the room that a has gained
	ctl(t, x.fix("--roll-back")...).exits(0, "is undone")
	equal(t, "the owner after a roll-back", x.OwnerOf(unwrittenSlot), x.a)
	x.verify()
}

// Redis 8 hides such keys, and the application changes more keys than that while the slots are counted.
func TestFewStrayKeysAreFoundOnABusyCache(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	x.b.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru") // which spares the stray key
	const quietSlot = 1000
	x.Fill(slot.Of(quietSlot), 1)
	strand(x.c, x.b, quietSlot, int(x.c.Try("CLUSTER", "COUNTKEYSINSLOT", quietSlot).Val().(int64)))
	for range 5 {
		ctl(t, "check", x.Addr(), "--cache").exits(1, "that clients cannot reach")
	}
	ctl(t, x.fix("--stray-keys", "discard")...).exits(0)
	for range 5 {
		ctl(t, "check", x.Addr(), "--cache").exits(0)
	}
	x.verify()
}

// overfillReplicas takes them a few hundred KB past the maxmemory that they ignore, with a request that never ends.
func (x fullCache) overfillReplicas() {
	const size = 400 << 10
	for _, primary := range x.Primaries() {
		replica := x.ReplicaOf(primary)
		conn, err := (&net.Dialer{}).DialContext(x.t.Context(), "tcp", replica.Addr())
		must(x.t, err)
		x.t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "*2\r\n$4\r\nECHO\r\n$%d\r\n%s", size+1, strings.Repeat("x", size))
		must(x.t, err)
		testbed.Until(x.t, "the replica is over its maxmemory", func() bool { return replica.Number("used_memory") > x.maxMemory })
	}
}

func TestCacheFailsOverWithNoFlag(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	x.overfillReplicas()
	successor := x.ReplicaOf(x.a)
	ctl(t, "failover", x.Addr(), successor.ID(), "--yes").exits(0)
	equal(t, "the owner", x.OwnerOf(1), successor)
	x.verify()
}

func TestCacheRollsWithNoFlag(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	x.overfillReplicas()
	r := newRestarter(t, x.Cluster)
	r.roll(r.command()).exits(0)
	r.requireRolled(3)
	x.verify()
}

func TestCacheIsResharded(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newFullCache(t, testbed.Shape{})
		if engine == "atomic" && x.b.Build.IsValkey {
			ctl(t, x.reshard(x.b, "0-49", "--engine", engine, "--cache")...).exits(4, "evict", "--engine auto")
			engine = "auto"
		}
		x.evicts(x.reshard(x.b, "0-49", "--engine", engine)...)
		requireEvictions(x.b, func() outcome {
			return ctl(t, x.reshard(x.b, "50-99", "--engine", engine, "--cache", "--json")...)
		})
		equal(t, "the slots of b", x.b.Slots().String(), "0-99,200-399")
		x.verify()
	})
}

func TestCacheIsRebalanced(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	weights := fmt.Sprintf("%s=100,%s=300,%s=15984", x.a.Addr(), x.b.Addr(), x.c.Addr())
	x.evicts("rebalance", x.Addr(), "--weight", weights, "--yes")
	equal(t, "the slots of b", x.b.Slots().Len(), 300)
	x.verify()
}

func TestCacheLosesANode(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	x.evicts("del-node", x.c.Addr(), x.a.ID(), "--drain", "--yes")
	x.a.Kill()
	x.verify()
}

// The new node is smaller than the others, or its share of their keys would fit.
func TestCacheGainsANode(t *testing.T) {
	t.Parallel()
	thirds := []slot.Set{slot.Span(0, 5460), slot.Span(5461, 10922), slot.Span(10923, 16383)}
	x := newFullCache(t, testbed.Shape{Slots: thirds})
	for range 3 { // each time makes it larger
		x.FillCache(cachePolicy)
	}
	added := x.Add(testbed.Config{})
	added.LimitMemory(added.Number("used_memory")+7<<20, cachePolicy) // Redis 6.2 takes much of this for the bus
	x.evicts("add-node", added.Addr(), x.Addr(), "--rebalance", "--yes")
	equal(t, "the new primary's share", added.Slots().Len(), slot.Count/4)
	x.verify()
}

func TestCacheIsEnsured(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	weights := fmt.Sprintf("%s=100,%s=300,%s=15984", x.a.Addr(), x.b.Addr(), x.c.Addr())
	x.evicts(ensureArgs(x.Servers, "--replicas", "1", "--weight", weights)...)
	equal(t, "the slots of b", x.b.Slots().Len(), 300)
	x.verify()
}

// forB is keys of a slot of b, and more than it has room for.
func forB(name string) testbed.Strings {
	return testbed.Strings{Prefix: testbed.Tag(200) + name, Count: 2000, Size: 500}
}

func TestCacheIsRestored(t *testing.T) {
	t.Parallel()
	x, source := newFullCache(t, testbed.Shape{}), testbed.Form(t, testbed.Shape{Primaries: 1})
	restore := func(name string, flags ...string) []string {
		dir := t.TempDir()
		source.Servers[0].Do("FLUSHALL")
		source.Load(forB(name))
		ctl(t, "backup", source.Addr(), dir).exits(0)
		return append([]string{"restore", x.Addr(), dir, "--yes"}, flags...)
	}
	x.evicts(restore("first")...)
	requireEvictions(x.b, func() outcome { return ctl(t, restore("second", "--cache", "--json")...) })
	x.verify()
}

func TestCacheImports(t *testing.T) {
	t.Parallel()
	x, source := newFullCache(t, testbed.Shape{}), testbed.Form(t, testbed.Shape{Primaries: 1})
	source.Load(forB("first"))
	x.evicts(x.importFrom(source.Servers[0])...)

	source.Servers[0].Do("FLUSHALL")
	source.Load(forB("second"))
	requireEvictions(x.b, func() outcome { return ctl(t, x.importFrom(source.Servers[0], "--cache", "--json")...) })
	x.verify()
}

func TestCacheIsMadeSmaller(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{})
	lower := fmt.Sprint(x.maxMemory - 300<<10)
	x.needsTheFlag(x.configSet("maxmemory", lower)...).exits(0, "will evict about")
	x.requireSetting("maxmemory", lower)
	x.verify()
}

func TestFullCacheIsNoFinding(t *testing.T) {
	t.Parallel()
	x := newFullCache(t, testbed.Shape{Hosts: []string{
		"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.3", "127.0.0.4", "127.0.0.2", // or --strict would find more
	}})
	for _, args := range [][]string{
		{"top", x.Addr(), "--count", "1", "--interval", "100ms"},
		{"info", x.Addr(), "--wide"},
	} {
		ctl(t, args...).exits(0, "* "+x.a.Addr(), "of its maxmemory")
		// A node may still stand out for its requests, since the application's load is uneven.
		ctl(t, append(args, "--cache")...).exits(0).lacks("evicts").lacks("of its maxmemory")
	}
	// These come second, as their own requests can make a node stand out.
	ctl(t, "check", x.Addr(), "--strict").exits(1, "memory-high")
	ctl(t, "check", x.Addr(), "--strict", "--cache").exits(0).lacks("memory-high")

	file := filepath.Join(t.TempDir(), "cache.yaml")
	content := fmt.Sprintf("nodes: [%s]\ncache: true\n", strings.Join(x.Addrs(), ", "))
	must(t, os.WriteFile(file, []byte(content), 0o600))
	ctl(t, "check", "--context", file, "--strict").exits(0).lacks("memory-high")
	ctl(t, "reshard", "--context", file, "--to", x.b.ID(), "--range", "0-49", "--yes").exits(0, "evicted")
	x.verify()
}
