package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// requireFarExpiry allows for the seconds to which a script rounds such a time.
func requireFarExpiry(t *testing.T, s *testbed.Server, keys ...string) {
	t.Helper()
	var commands [][]any
	for _, key := range keys {
		commands = append(commands, []any{"PTTL", key})
	}
	for i, reply := range s.Pipe(commands) {
		left, _ := reply.(*redis.Cmd).Int64()
		if early := math.MaxInt64 - time.Now().UnixMilli() - max(left, 0); early > time.Minute.Milliseconds() {
			t.Fatalf("%q has a PTTL of %d", keys[i], left)
		}
	}
}

func setFarExpiry(s *testbed.Server, data ...testbed.Strings) (keys []string) {
	var commands [][]any
	for _, d := range data {
		for i := range d.Count {
			keys, commands = append(keys, d.Key(i)), append(commands, []any{"PEXPIREAT", d.Key(i), int64(math.MaxInt64)})
		}
	}
	s.Pipe(commands)
	return keys
}

func TestTheLastPossibleExpirySurvives(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{Replicas: 1})
		data := append(x.Fill(slotsOfA.Head(10), 500), x.Fill(slot.Of(10), 5000)...)
		keys := setFarExpiry(x.a, data...)
		big := loadCollection(x.a, "hash", 11)
		x.a.Do("PEXPIREAT", big.name, int64(math.MaxInt64))
		app := x.Write(testbed.Workload{Slots: slotsOfA.Head(11)})
		ctl(t, x.reshard(x.b, "0-11", "--engine", engine)...).exits(0)
		app.Verify()
		x.RequireIntact(data...)
		requireFarExpiry(t, x.b, append(keys, big.name)...)
	})
	parallel(t, "set after the keys were listed, and with few commands allowed", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slot.Of(1), 3000)
		for _, s := range x.Servers {
			s.Do("ACL", "SETUSER", "mover", "on", ">pw", "~*", "+@all", "-pexpire", "-pexpireat")
		}
		var keys []string
		once(1, func(r request) bool { return r.is("CLUSTER SETSLOT") }, func() { keys = setFarExpiry(x.a, data...) }).
			run(t, x.reshard(x.b, "1", "--engine", "classic", "--user", "mover", "-a", "pw")...).exits(0)
		x.RequireIntact(data...)
		requireFarExpiry(t, x.b, keys...)
	})
	parallel(t, "without EVAL", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slot.Of(1), 3000)
		setFarExpiry(x.a, data...)
		x.a.Do("ACL", "SETUSER", "default", "-eval")
		ctl(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, "expires so late", "EVAL")
		x.a.Do("ACL", "SETUSER", "default", "+eval")
		ctl(t, x.fix()...).exits(0)
		x.RequireIntact(data...)
	})
	parallel(t, "stray keys", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slot.Of(1), 3000)
		open(x.a, x.b, 1)
		send(x.a, x.b, 1, 3000)
		var keys []string
		for i := range data[0].Count {
			keys = append(keys, data[0].Key(i))
			x.b.Pipe([][]any{{"ASKING"}, {"PEXPIREAT", keys[i], int64(math.MaxInt64)}})
		}
		ctl(t, x.fix("--roll-back")...).exits(0)
		x.RequireIntact(data...)
		requireFarExpiry(t, x.a, keys...)
	})
	parallel(t, "import", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		source, d := standalone(t, testbed.Config{}, 10_000)
		keys := setFarExpiry(source, d)
		ctl(t, x.importFrom(source)...).exits(0)
		x.RequireIntact(d)
		requireFarExpiry(t, x.b, keys...)
	})
}

func TestAModulesDataOnABigKeyArrives(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	if build.IsValkey || !build.AtLeast(8, 6) {
		t.Skip("only Redis 8.6 and later lets a module attach data to a key")
	}
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{loadModule(t, "labels")}}})
	big := loadCollection(x.a, "hash", 1)
	want := big.digest(t, x.Cluster)
	x.a.Do("LABELS.SET", big.name)
	ctl(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(0, "a module may have attached data")
	equal(t, "the label", x.b.Do("LABELS.GET", big.name), "42")
	equal(t, "the hash", big.digest(t, x.Cluster), want)
}

// The source's snapshot has an older value for every key, those that have moved too.
func TestAnOlderValueNeverReplacesANewerOne(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string]bool{"during the run": false, "after ctl was killed": true} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withoutReplicas())
			newer := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 2000, Size: 8})
			x.a.Do("SAVE")
			newer.Size = 16
			x.Load(newer)
			var moved []int
			restart := func() {
				x.a.Kill()
				x.a.Start()
				for i := range newer.Count {
					if x.b.Pipe([][]any{{"ASKING"}, {"EXISTS", newer.Key(i)}})[1].(*redis.Cmd).Val() == int64(1) {
						moved = append(moved, i)
					}
				}
			}
			move := x.reshard(x.b, "1", "--engine", "classic", "--pipeline", "50", "--json")
			var o outcome
			if killed {
				killedAt(10, loseRequest, request.moves).run(t, move...)
				restart()
				o = ctl(t, move...)
			} else {
				o = once(10, request.moves, restart).run(t, move...)
			}
			equal(t, "unaccounted", o.exits(1, "restarted", saysResurfaced).json().Unaccounted.String(), "1")
			x.RequireWhole()
			equal(t, "keys had moved", len(moved) > 0, true)
			equal(t, "the keys with their newer values", fmt.Sprint(x.Readable(newer)), fmt.Sprint(moved))
			equal(t, "rescue files", len(o.json().Rescued), 1)
		})
	}
}

// A client that is redirected builds on the late copy of a key which it has deleted.
func TestALateBatchThatClientsHaveTouchedIsNamed(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	hash, sent, woken := testbed.Tag(1)+"hash", false, false
	data := x.Fill(slot.Of(1), 3)
	x.a.Do("HSET", hash, "old", 1)
	o := watching(func(r request) {
		equal(t, "a MIGRATE has REPLACE", r.moves() && slices.Contains(r.words, "REPLACE"), false)
		switch {
		case r.moves() && !sent:
			sent = true
			x.b.Freeze()
		case r.is("INFO COMMANDSTATS") && r.starts && sent && !woken:
			woken = true
			x.a.Do("DEL", hash)
			x.b.Thaw()
			testbed.Until(t, "the target stores the batch", func() bool { return x.b.Do("DBSIZE") == "4" })
			x.b.Pipe([][]any{{"ASKING"}, {"HSET", hash, "new", 1}})
		}
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--timeout", "1s", "--json")...)
	equal(t, "the target froze and woke", woken, true)
	equal(t, "unaccounted", o.exits(1, saysLateBatch, hash).json().Unaccounted.String(), "1")
	equal(t, "the client's write", x.b.Do("HGET", hash, "new"), "1")
	x.RequireIntact(data...)
}

func TestACopyWhoseRecordWasEvictedRevivesNothing(t *testing.T) {
	t.Parallel()
	for name, moment := range map[string]func(request) bool{"unfinished": renamesCopies, "renamed": commitsCopies} {
		parallel(t, name, func(t *testing.T) {
			x, ok := redisTrio(t, testbed.Shape{})
			if !ok {
				return
			}
			data, deleted := x.Fill(slot.Of(1), 3), loadCollection(x.a, "hash", 1)
			killedAt(1, loseRequest, moment).run(t, x.reshard(x.b, "1", "--engine", "classic")...)
			x.a.Do("DEL", deleted.name)
			evictRecord(t, x.b)
			if name == "renamed" {
				x.refuses("--stray-keys", x.fix()...)
				ctl(t, x.fix("--stray-keys", "discard")...).exits(0)
			} else {
				ctl(t, x.fix()...).exits(0)
			}
			equal(t, "the deleted key exists", x.OwnerOf(1).Do("EXISTS", deleted.name), "0")
			requireNoStaging(x)
			x.RequireIntact(data...)
		})
	}
}

// evictRecord has the server evict ctl's record of a copy, and nothing else.
func evictRecord(t *testing.T, s *testbed.Server) {
	t.Helper()
	keys, _ := s.Try("CLUSTER", "GETKEYSINSLOT", 1, 10).StringSlice()
	for _, key := range keys {
		expiry := []any{"PERSIST", key}
		if strings.HasSuffix(key, ":record") {
			expiry = []any{"EXPIRE", key, 1000}
		}
		s.Pipe([][]any{{"ASKING"}, expiry})
	}
	s.Do("CONFIG", "SET", "maxmemory-policy", "volatile-ttl")
	s.Do("CONFIG", "SET", "maxmemory", 1)
	testbed.Until(t, "the record is evicted", func() bool { return s.Number("evicted_keys") == 1 })
	s.Do("CONFIG", "SET", "maxmemory", 0)
}

func TestAFarKeyThatCannotBeParkedStays(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(1), 3000)
	setFarExpiry(x.a, data...)
	x.a.Do("ACL", "SETUSER", "default", "-pexpire")
	setMaxmemory(x.a, -500<<10)
	move := x.reshard(x.b, "1", "--engine", "classic")
	ctl(t, move...).exits(1, "expires so late", "PEXPIRE")
	x.a.Do("ACL", "SETUSER", "default", "+pexpire")
	ctl(t, move...).exits(0)
	x.RequireIntact(data...)
}

func TestEqualCopiesThatComeBackAreNoAlarm(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withoutReplicas())
	data := x.Fill(slot.Of(1), 500)
	x.a.Do("SAVE")
	once(5, request.moves, func() {
		x.a.Kill()
		x.a.Start()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--pipeline", "50")...).exits(0, "has restarted")
	x.RequireIntact(data...)
}
