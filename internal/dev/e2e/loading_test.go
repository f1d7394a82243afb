package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// eachLoader runs a test for both ways to get the same keys into a cluster.
func eachLoader(t *testing.T, test func(t *testing.T, x trio, data testbed.Strings, args []string)) {
	for name, command := range map[string]func(trio, *testbed.Server) []string{
		"restore": func(x trio, s *testbed.Server) []string {
			s.Do("SAVE")
			return []string{"restore", x.c.Addr(), filepath.Join(s.Dir, "dump.rdb"), "--yes"}
		},
		"import": func(x trio, s *testbed.Server) []string { return x.importFrom(s) },
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			source, data := standalone(t, testbed.Config{}, 6000)
			test(t, x, data, append(command(x, source), "--max-stall", "1ms"))
		})
	}
}

func TestLoadingSendsAgainWhatAFailoverDropped(t *testing.T) {
	t.Parallel()
	eachLoader(t, func(t *testing.T, x trio, data testbed.Strings, args []string) {
		replica := x.ReplicaOf(x.b)
		dropOnce := sync.OnceFunc(func() { dropOut(t, replica) })
		once(data.Count/2, restores, func() { x.replace(x.b, replica) }).
			alsoWatching(func(r request) {
				if restores(r) {
					dropOnce()
				}
			}).run(t, args...).exits(0, "goes through the keys again", "6,000 keys")
		x.RequireIntact(data)
	})
}

func TestLoadingFollowsASlotThatMoves(t *testing.T) {
	t.Parallel()
	eachLoader(t, func(t *testing.T, x trio, data testbed.Strings, args []string) {
		s := slot.ForKey(data.Key(0))
		once(data.Count/2, restores, func() {
			open(x.b, x.a, s)
			for range 100 {
				if x.b.Do("CLUSTER", "COUNTKEYSINSLOT", int(s)) != "0" {
					send(x.b, x.a, s, data.Count)
				}
			}
			x.a.Do("CLUSTER", "SETSLOT", int(s), "NODE", x.a.ID())
			x.b.Do("CLUSTER", "SETSLOT", int(s), "NODE", x.a.ID())
		}).run(t, args...).exits(0)
		equal(t, "the slot's owner", x.OwnerOf(s), x.a)
		x.RequireIntact(data)
	})
}

func TestLoadingNoticesAFlush(t *testing.T) {
	t.Parallel()
	eachLoader(t, func(t *testing.T, x trio, data testbed.Strings, args []string) {
		once(data.Count-10, restores, func() { x.b.Do("FLUSHALL") }).run(t, args...).exits(1, "fewer than it should")
	})
}

func TestRestoreChecksRoomAndBigKeysFirst(t *testing.T) {
	t.Parallel()
	x, source := newTrio(t, testbed.Shape{}), testbed.Start(t, testbed.Config{Standalone: true})
	// It packs into a small file.
	value := strings.Repeat("x", 1<<20)
	for i := range 20 {
		source.Do("SET", fmt.Sprint(testbed.Tag(1), i), value)
	}
	source.Do("SAVE")
	args := []string{"restore", x.Addr(), filepath.Join(source.Dir, "dump.rdb"), "--yes"}
	readOnly(t).run(t, append(args, "--max-key-stall", "2ms")...).exits(4, "--max-key-stall")
	ctl(t, x.importFrom(source, "--max-key-stall", "2ms")...).exits(1, "20 left behind")
	setMaxmemory(x.a, 10<<20)
	readOnly(t).run(t, args...).exits(4, "no room")
	setMaxmemory(x.a, 36<<20)
	ctl(t, args...).exits(0)
	ctl(t, args...).exits(0, "20 there already")
	equal(t, "a value is whole", x.a.Do("GET", testbed.Tag(1)+"19") == value, true)
}

func TestImportFromAClusterThatIsInUse(t *testing.T) {
	t.Parallel()
	x, old := newTrio(t, testbed.Shape{}), newTrio(t, testbed.Shape{})
	wanted, other := old.Load(testbed.Strings{Prefix: "user:", Count: 500, Size: 10}), old.Load(testbed.Strings{Prefix: "cart:", Count: 500, Size: 10})
	args := []string{"import", x.Addr(), "--from", old.Addr(), "--yes", "--match", "user:*"}
	equal(t, "a quiet source is said to be written to", strings.Contains(ctl(t, args...).exits(0).String(), "may differ"), false)
	once(1, restores, func() { old.a.Do("SET", testbed.Tag(1), "late") }).run(t, args...).exits(0, "may differ")
	once(1, restores, func() { ctl(t, old.reshard(old.b, "1", "--engine", "classic")...).exits(0) }).run(t, args...).exits(1, "skipped")
	ctl(t, append(args, "--move")...).exits(0)
	x.RequireIntact(wanted)
	equal(t, "moved keys on the source", len(old.Readable(wanted)), 0)
	equal(t, "other keys in the cluster", len(x.Readable(other)), 0)
	old.RequireIntact(other)
}

func TestAnExpiryInTheYear9999IsKept(t *testing.T) {
	t.Parallel()
	const year9999 = 253402300799
	x, source := newTrio(t, testbed.Shape{}), testbed.Start(t, testbed.Config{Standalone: true})
	small, big := testbed.Tag(1)+"small", testbed.Tag(1)+"big"
	source.Do("SET", small, "v")
	source.Do("EVAL", "for i = 1, 60000 do redis.call('HSET', KEYS[1], i, i) end", 1, big)
	for _, key := range []string{small, big} {
		source.Do("EXPIREAT", key, year9999)
	}
	source.Do("SAVE")
	ctl(t, "compare", x.Addr(), "--with", source.Addr()).exits(1)
	ctl(t, x.importFrom(source, "--move")...).exits(0)
	ctl(t, "restore", x.Addr(), filepath.Join(source.Dir, "dump.rdb"), "--yes").exits(0, "2 there already")
	ctl(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(0)
	for _, key := range []string{small, big} {
		left, _ := x.b.Try("TTL", key).Int64()
		equal(t, "the day on which "+key+" expires", (time.Now().Unix()+left-3600)/86400, year9999/86400)
	}
}

func TestImportDoesNotMakeItsSourceEvict(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	source, data := standalone(t, testbed.Config{}, 20000)
	source.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	setMaxmemory(source, 500<<10)
	readOnly(t).run(t, x.importFrom(source)...).exits(4, "evict")
	setMaxmemory(source, 2<<20)
	ctl(t, x.importFrom(source)...).exits(0)
	x.RequireIntact(data)
	once(1, func(r request) bool { return r.is("SCAN") }, func() { setMaxmemory(source, -500<<10) }).run(t, x.importFrom(source)...).exits(1, "evicted")
}
