package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/testbed"
	"github.com/ctl/ctl/internal/wait"
)

func setMaxmemory(s *testbed.Server, room int64) {
	s.Do("CONFIG", "SET", "maxmemory", s.Number("used_memory")+room)
}

func TestTargetNeverEvicts(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, policy := range []string{"allkeys-lru", "noeviction"} {
			parallel(t, policy, func(t *testing.T) {
				x := newBench(t, testbed.Shape{Config: testbed.Config{Lines: []string{"maxmemory-policy " + policy}}})
				data := x.Fill(slotsOfB.Head(10), 100)
				for s := range slotsOfA.Head(40).Each() {
					data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(s), Count: 50, Size: 10_000}))
				}
				setMaxmemory(x.b, 10<<20)
				readOnly(t).run(t, x.reshard(x.b, "0-39", "--engine", engine, "--simulate")...).exits(4, "no room", "maxmemory")
				ctl(t, x.reshard(x.b, "0-39", "--engine", engine)...).exits(4, "no room")
				equal(t, "slots after a refusal", x.a.Slots().Len(), 200)

				setMaxmemory(x.b, 30<<20)
				shrunk := once(1, request.moves, func() { setMaxmemory(x.b, 12<<20) })
				doc := shrunk.run(t, x.reshard(x.b, "0-39", "--engine", engine, "--json")...).exits(1, "no room").json()
				equal(t, "open slots after a stop", doc.Open.String(), "")
				equal(t, "evictions", x.b.Number("evicted_keys"), 0)
				x.b.Do("SET", testbed.Tag(200)+"still", "writable")
				x.b.Do("CONFIG", "SET", "maxmemory", 0)
				x.RequireIntact(data...)

				_, rest, _ := strings.Cut(doc.Advice, "to do the rest: ")
				shell(t, t.TempDir(), rest).exits(0)
				equal(t, "slots after the suggested command", x.a.Slots().String(), "40-199")
				x.RequireIntact(data...)
			})
		}
	})
}

func TestReadingAndDrainingAFullNodeEvictsNothing(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"allkeys-lru", "noeviction"} {
		parallel(t, policy, func(t *testing.T) {
			x := newBench(t, testbed.Shape{Config: testbed.Config{Lines: []string{"maxmemory-policy " + policy}}})
			data := append(x.Fill(slot.Span(400, 499), 100), x.Fill(slot.Of(500), 5000)[0])
			data = append(data, x.Fill(slot.Of(1), 10)...)
			strand(x.a, x.c, 1, 4)
			// A server spends some of this on statistics, the first time that it sees each command.
			setMaxmemory(x.c, map[string]int64{"allkeys-lru": 1 << 20, "noeviction": -100 << 10}[policy])
			ctl(t, "check", x.Addr()).exits(1, "4 keys that clients cannot reach")
			equal(t, "evictions by check", x.c.Number("evicted_keys"), 0)
			for _, args := range [][]string{{"slots", x.Addr(), "--by", "memory"}, x.reshard(x.b, "400-500", "--engine", "classic"), x.fix()} {
				ctl(t, args...).exits(0)
				equal(t, "evictions by "+args[0], x.c.Number("evicted_keys"), 0)
			}
			x.c.Do("CONFIG", "SET", "maxmemory", 0)
			x.RequireIntact(data...)
		})
	}
}

func TestTargetThatRestartsEmptyFailsTheRun(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	x.Fill(slot.Of(1), 100)
	once(4, request.moves, func() {
		x.b.Kill()
		x.b.Start()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--pipeline", "10")...).exits(1, "fewer than were sent")
	x.RequireWhole()
}

func TestTargetNeedsTheSourcesDatabases(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	if x.a.Build.AtLeast(9, 0) {
		x.a.Kill()
		x.a.Lines = []string{"cluster-databases 4"}
		x.a.Start()
		x.Settle()
		must(t, x.a.NewClient(2, time.Minute).Set(t.Context(), testbed.Tag(1), "v", 0).Err())
		readOnly(t).run(t, x.reshard(x.b, "1")...).exits(4, "database 2")
	} else {
		equal(t, "the server has a second database", x.a.Try("SELECT", 2).Err() == nil, false)
	}
}

func TestBigKeys(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 2)
	// One huge field among many small ones, in a slot too large to list, is the hardest kind to notice.
	data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(199) + "crowd", Count: 6000, Size: 5}))
	big, value := testbed.Tag(199)+"big\n", testbed.Strings{Size: 3 << 20}.Value(0)
	for i := range 300 {
		x.a.Do("HSET", big, i, "small")
	}
	x.a.Do("HSET", big, "huge", value)
	x.b.Do("CONFIG", "SET", "proto-max-bulk-len", "2mb")

	ctl(t, x.reshard(x.b, "190-199", "--engine", "classic")...).exits(4, `big\n"`, "slot 199", "proto-max-bulk-len")
	ctl(t, "reshard", x.Addr(), "--from", x.a.ID(), "--to", x.b.ID(), "--slots", "10", "--engine", "classic", "--yes").exits(0, "Slot 199 stays")
	equal(t, "the slots left", x.a.Slots().String(), "0-188,199")
	x.RequireIntact(data...)

	// Another tool may have opened the slot already.
	open(x.a, x.b, 199)
	x.a.Do("MIGRATE", x.b.Host, x.b.Port, data[199].Key(0), 0, 5000)
	ctl(t, x.fix()...).exits(4, "proto-max-bulk-len", "--roll-back")
	ctl(t, x.fix("--roll-back")...).exits(0, "is undone")
	equal(t, "the owner after fix", x.OwnerOf(199), x.a)

	x.b.Do("CONFIG", "SET", "proto-max-bulk-len", "512mb")
	x.c.Do("CONFIG", "SET", "cluster-node-timeout", 150)
	ctl(t, x.reshard(x.b, "199", "--engine", "classic", "--simulate")...).exits(4, "cluster-node-timeout")
	ctl(t, "set-timeout", x.Addr(), "15s", "--yes").exits(0)
	ctl(t, x.reshard(x.b, "199", "--engine", "classic", "--timeout", "1")...).exits(0)
	equal(t, "the big field", x.b.Do("HGET", big, "huge") == value, true)
	x.RequireIntact(data...)
}

func TestPreflight(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slotsOfA.Head(20), 5)
	classic := x.reshard(x.b, "0-4", "--engine", "classic")

	if x.a.Build.AtLeast(7, 0) {
		x.a.Do("FUNCTION", "LOAD", library)
		readOnly(t).run(t, append(classic, "--simulate")...).exits(4, "function libraries differ")
		x.a.Do("FUNCTION", "FLUSH")
	}

	x.b.Do("ACL", "SETUSER", "default", "-restore-asking")
	ctl(t, classic...).exits(4, "cannot send keys", "NOPERM")
	x.b.Do("ACL", "SETUSER", "default", "+@all")

	open(x.a, x.c, 10)
	ctl(t, classic...).exits(4, "slot 10", "ctl fix")
	stabilise(10, x.a, x.c)

	strand(x.a, x.b, 3, 2, "COPY")
	ctl(t, classic...).exits(4, "clients cannot reach", "ctl fix")
	ctl(t, x.fix()...).exits(0)
	equal(t, "slots after the refusals", x.a.Slots().Len(), 200)

	x.ReplicaOf(x.c).Kill()
	ctl(t, classic...).exits(0)
	replica := x.ReplicaOf(x.b)
	replica.Kill()
	ctl(t, x.reshard(x.b, "5")...).exits(4, replica.Addr())
	x.RequireIntact(data...)
}

const library = "#!lua name=lib\nredis.register_function('hello', function() return 1 end)"

func TestRateLimitsHold(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	oneSlot := x.Load(testbed.Strings{Prefix: testbed.Tag(0), Count: 600, Size: 1000})
	spread := x.Fill(slot.Span(100, 159), 10)
	// A limit is a floor under the time taken, which no load on the machine can break.
	for _, c := range []struct {
		slots, flag, limit string
		to                 *testbed.Server
		atomic             bool
	}{
		{"0", "--limit-keys", "400", x.b, false},
		{"0", "--limit-bytes", "400kB", x.a, false},
		{"100-159", "--limit-keys", "400", x.b, x.a.Build.HasAtomic()},
	} {
		var first, last time.Time
		doc := watching(func(r request) {
			if r.moves() {
				first, last = cmp.Or(first, time.Now()), time.Now()
			}
		}).run(t, x.reshard(c.to, c.slots, c.flag, c.limit, "--json")...).exits(0).json()
		equal(t, "the engine is atomic", doc.Moves[0].Engine == "atomic", c.atomic)
		if last.Sub(first) < 900*time.Millisecond {
			t.Errorf("%s %s: a second and a half of keys were sent within %s", c.flag, c.limit, last.Sub(first))
		}
	}
	x.RequireIntact(append(spread, oneSlot)...)
}

func TestMoveWaitsForALaggingReplica(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slotsOfA.Head(3), 20)
	replica := x.ReplicaOf(x.b)
	var frozen atomic.Bool
	frozeOnce := false
	watching(func(r request) {
		if r.moves() && !frozeOnce {
			replica.Freeze()
			frozen.Store(true)
			frozeOnce = true
			time.AfterFunc(3500*time.Millisecond, func() { frozen.Store(false); replica.Thaw() })
		}
		if r.is("CLUSTER SETSLOT") && r.words[3] == "NODE" && frozen.Load() {
			t.Error("a slot was handed over before the target's replica had its keys")
		}
	}).run(t, x.reshard(x.b, "0-2", "--engine", "classic")...).exits(0)
	x.b.Kill()
	replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	x.Settle()
	x.RequireIntact(data...)
}

func TestPassingErrorsAreRiddenOut(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(x bench) (mend func()){
		"CLUSTERDOWN": func(x bench) func() {
			x.b.Do("CLUSTER", "DELSLOTS", 399)
			return func() { x.b.Try("CLUSTER", "ADDSLOTS", 399) }
		},
		"NOREPLICAS": func(x bench) func() {
			x.b.Do("CONFIG", "SET", "min-replicas-to-write", 1)
			return func() { x.b.Try("CONFIG", "SET", "min-replicas-to-write", 0) }
		},
		"LOADING": func(x bench) func() {
			x.restartSlowly(x.b, 2*time.Second)
			return func() {}
		},
	} {
		parallel(t, name, func(t *testing.T) {
			x := newBench(t, testbed.Shape{})
			data := x.Fill(slotsOfA.Head(10), 10)
			once(3, request.moves, func() {
				time.AfterFunc(time.Second, trouble(x))
			}).run(t, x.reshard(x.b, "0-9", "--engine", "classic")...).exits(0)
			x.RequireIntact(data...)
		})
	}
	eachEngine(t, func(t *testing.T, engine string) {
		x := newBench(t, testbed.Shape{})
		data := x.Fill(slotsOfA.Head(10), 10)
		writes := 0
		newWire(func(r request) fate {
			if !r.reads() && !slices.Contains(r.words, "COPY") {
				writes++
				return map[int]fate{1: loseReply, 2: loseRequest, 25: loseReply, 50: loseRequest, 75: loseReply}[writes]
			}
			return deliver
		}).run(t, x.reshard(x.b, "0-9", "--engine", engine)...).exits(0)
		x.RequireIntact(data...)
	})
}

func TestKeyDeletedDuringATimedOutMigrateStaysDeleted(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	d := x.Fill(slot.Of(1), 5)[0]
	noted, acted := false, false
	var queued sync.WaitGroup
	watching(func(r request) {
		switch {
		case r.moves() && !noted:
			x.b.Freeze()
			queued.Go(func() { // this one arrives while the source is blocked
				time.Sleep(300 * time.Millisecond)
				x.a.Try("DEL", d.Key(2))
			})
		case r.is("INFO COMMANDSTATS") && !acted:
			acted = true
			queued.Wait()
			x.a.Do("DEL", d.Key(0))
			x.a.Do("SET", d.Key(1), "newer")
			x.b.Thaw()
		}
		noted = noted || r.moves()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--timeout", "1s")...).exits(0)
	x.RequireWhole()
	equal(t, "deleted keys that exist", x.b.Do("EXISTS", d.Key(0), d.Key(2)), "0")
	equal(t, "the rewritten key", x.b.Do("GET", d.Key(1)), "newer")
	equal(t, "the untouched keys", fmt.Sprint(x.Readable(d)), "[3 4]")
}

func TestCopiesLeftOnTheSourceAreNotSentAgain(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	data, target, deleted := x.Fill(slot.Span(0, 1), 10), x.b.ID(), testbed.Tag(0)+"deleted"
	// This is how a source's replica is left if it takes over just after an atomic handover.
	doc := once(1, func(r request) bool { return len(r.keys()) > 0 && slot.ForKey(r.keys()[0]) == 1 }, func() {
		x.a.Pipe([][]any{{"CLUSTER", "SETSLOT", 0, "IMPORTING", target}, {"ASKING"}, {"SET", deleted, "stale"}, {"CLUSTER", "SETSLOT", 0, "STABLE"}})
	}).run(t, x.reshard(x.b, "0-1", "--engine", "classic", "--limit-keys", "40", "--json")...).exits(0).json()
	equal(t, "the deleted key exists", x.b.Do("EXISTS", deleted), "0")
	equal(t, "rescue files", len(doc.Rescued), 1)
	x.RequireIntact(data...)
}

func TestMoveFollowsTheShard(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, name := range []string{"source fails over", "target fails over", "source crashes", "target crashes"} {
			parallel(t, name, func(t *testing.T) {
				x := newBench(t, withReplicas())
				data := x.Fill(slotsOfA.Head(30), 20)
				writer := x.Write(testbed.Workload{Slots: slotsOfA.Head(30), Timeout: time.Second})
				victim, owner := x.a, x.b
				if strings.HasPrefix(name, "target") {
					victim, owner = x.b, x.ReplicaOf(x.b)
				}
				once(2, request.moves, func() {
					if strings.HasSuffix(name, "crashes") {
						x.crash(victim)
					} else {
						x.FailOver(x.ReplicaOf(victim))
					}
				}).run(t, x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "1500")...).exits(0)
				equal(t, "the slots of the target's shard", owner.Slots().String(), "0-29,200-399")
				x.Settle()
				writer.Verify()
				x.RequireIntact(data...)
			})
		}
	})
}

func TestStopSaysWhatIsDoneOpenAndLeft(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(30), 100)
	doc := once(20, request.moves, func() { x.b.Do("ACL", "SETUSER", "default", "-restore-asking") }).
		run(t, x.reshard(x.b, "0-29", "--engine", "classic", "--limit-keys", "2000", "--json")...).exits(1, "NOPERM", "ctl reshard").json()
	equal(t, "done", doc.Done.String(), x.b.Slots().Minus(slotsOfB).String())
	equal(t, "open", doc.Open.String(), x.a.View().Me().Marked().String())
	equal(t, "all three", doc.Done.Union(doc.Open, doc.Left).String(), "0-29")
	for _, d := range data {
		equal(t, "readable keys", len(x.Readable(d)), d.Count)
	}
}

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(100), 20)
	first := newProcess(t, x.reshard(x.b, "0-99", "--limit-keys", "20", "--engine", "classic")...).start()
	testbed.Until(t, "the first run moves keys", func() bool { return x.b.Do("DBSIZE") != "0" })
	holder := fmt.Sprintf("pid %d", first.Process.Pid)
	ctl(t, x.reshard(x.c, "150")...).exits(4, "ctl reshard by", holder)
	ctl(t, x.fix()...).exits(4, holder)
	first.signal(syscall.SIGKILL)
	first.wait()

	ctl(t, x.reshard(x.b, "0-99")...).exits(0)
	x.RequireIntact(data...)

	racers := wait.All([]*testbed.Server{x.a, x.c}, func(to *testbed.Server) int {
		return ctl(t, x.reshard(to, "0-99", "--limit-keys", "400")...).code
	})
	slices.Sort(racers)
	equal(t, "the exit codes of two runs that start together", fmt.Sprint(racers), "[0 4]")
	x.RequireIntact(data...)
}

func TestAnotherToolStopsTheRun(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newBench(t, testbed.Shape{})
		data := x.Fill(slotsOfA.Head(30), 20)
		opened := false
		watching(func(r request) {
			if !opened && r.is("CLUSTER NODES") && x.b.Slots().Has(0) {
				opened = x.a.Try("CLUSTER", "SETSLOT", 150, "MIGRATING", x.c.ID()).Err() == nil
			}
		}).run(t, x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "300")...).exits(1, "another tool", "slot 150")
		ctl(t, x.fix()...).exits(0)
		x.RequireIntact(data...)
	})
}

func TestWritesNeverReachAStrangerAtAMembersAddress(t *testing.T) {
	t.Parallel()
	x := newBench(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}})
	x.Fill(slot.Of(1), 5)
	w := once(1, func(r request) bool { return r.is("CLUSTER SETSLOT") }, func() {
		x.b.Kill()
		must(t, os.Remove(filepath.Join(x.b.Dir, "nodes.conf")))
		x.b.Start()
	})
	w.run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, x.b.Addr())
	equal(t, "the stranger's SETSLOT count", x.b.Info("cmdstat_cluster|setslot"), "")
	equal(t, "the stranger's marks", x.b.View().Me().Marked().String(), "")
	equal(t, "the stranger's peers", len(x.b.View().Members), 1)
}
