package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestAtomicEngine(t *testing.T) {
	t.Parallel()
	if !testbed.DefaultBuild(t).HasAtomic() {
		x := newTrio(t, testbed.Shape{})
		ctl(t, x.reshard(x.b, "1", "--engine", "atomic")...).exits(4, "has no atomic migration")
		ctl(t, x.reshard(x.b, "1")...).exits(0, "Engine: classic")
		return
	}
	parallel(t, "an interrupt cancels the job", testInterruptCancelsJob)
	parallel(t, "a rerun waits for the job", testRerunWaitsForJob)
	parallel(t, "fix ends a stuck job", testFixEndsStuckJob)
	parallel(t, "slots that left atomically come back classically", testClassicReturn)
	parallel(t, "copies left by an earlier job stay deleted", testCopiesLeftByAnEarlierJob)
	parallel(t, "auto falls back", testAutoFallsBack)
	parallel(t, "a job that fails late is tried again", testLateFailureIsRetried)
	parallel(t, "scattered slots move", testScatteredSlots)
	if testbed.DefaultBuild(t).IsValkey {
		parallel(t, "a cancellation at the handover loses no write", func(t *testing.T) { testCancelAtTheHandover(t, true) })
		parallel(t, "nor does it pass in silence without CLIENT PAUSE", func(t *testing.T) { testCancelAtTheHandover(t, false) })
		parallel(t, "a source that hears too late of its handover is no success", testHandoverOutlastsThePause)
	}
	parallel(t, "keys that clients write again hide no lost job", testRewrittenKeysHideNoLostJob)
	parallel(t, "no job starts on a target that refuses writes", testNoJobStartsOnATargetThatRefusesWrites)
}

func testScatteredSlots(t *testing.T) {
	x := newTrio(t, withReplicas())
	scattered := x.c.Slots().Head(80).Filter(func(s slot.Slot) bool { return s%2 == 0 })
	data := x.Fill(scattered, 5)
	ctl(t, x.reshard(x.b, scattered.String(), "--engine", "atomic")...).exits(0)
	equal(t, "the slots that arrived", x.b.Slots().Intersect(scattered).String(), scattered.String())
	x.RequireIntact(data...)
}

func testLateFailureIsRetried(t *testing.T) {
	const nodeTimeout, pastPatience = 3 * time.Second, 17 * time.Second
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: nodeTimeout}})
	data := slowJobs(x, 200*time.Millisecond)
	once(1, jobHasRun(pastPatience), func() {
		x.a.Do("CONFIG", "SET", "rdb-key-save-delay", 0)
		x.b.Do("FLUSHALL") // both servers fail an import on it
	}).run(t, x.reshard(x.b, "0-19", "--engine", "atomic")...).exits(0)
	equal(t, "the owner", x.OwnerOf(0), x.b)
	x.RequireIntact(data...)
}

// slowJobs gives a slots whose migration takes as long as delay for each of their 400 keys.
func slowJobs(x trio, delay time.Duration) []testbed.Strings {
	x.a.Do("CONFIG", "SET", "rdb-key-save-delay", delay.Microseconds())
	return x.Fill(slotsOfA.Head(20), 20)
}

func pollsJob(r request) bool {
	return r.is("CLUSTER MIGRATION STATUS") || r.is("CLUSTER GETSLOTMIGRATIONS")
}

func whileJobRuns() func(request) bool { return jobHasRun(300 * time.Millisecond) }

// jobHasRun matches a look at a job that started at least that long ago.
func jobHasRun(long time.Duration) func(request) bool {
	var started time.Time
	return func(r request) bool {
		if r.startsJob() {
			started = time.Now()
		}
		return pollsJob(r) && !started.IsZero() && time.Since(started) > long
	}
}

func testInterruptCancelsJob(t *testing.T) {
	x := newTrio(t, testbed.Shape{})
	data := slowJobs(x, 200*time.Millisecond)
	var w *wire
	w = once(1, whileJobRuns(), func() { w.signals <- syscall.SIGINT })
	w.run(t, x.reshard(x.b, "0-19")...).exits(130, "open: none", "left: 20 slots")
	equal(t, "jobs left", len(ctl(t, "check", x.Addr(), "--json").exits(0).json().Findings.With(health.RunningMigration)), 0)
	equal(t, "the owner", x.OwnerOf(0), x.a)
	x.RequireIntact(data...)
}

func testRerunWaitsForJob(t *testing.T) {
	x := newTrio(t, testbed.Shape{})
	data := slowJobs(x, 25*time.Millisecond)
	killedAt(1, loseRequest, whileJobRuns()).run(t, x.reshard(x.b, "0-19")...)
	equal(t, "the job's slots", finding(t, x.Addr(), health.RunningMigration).Slots.String(), "0-19")
	watching(func(r request) {
		if r.moves() {
			t.Errorf("the rerun sent %.60q", r.words)
		}
	}).run(t, x.reshard(x.b, "0-19")...).exits(0, "already running")
	equal(t, "the owner", x.OwnerOf(0), x.b)
	x.RequireIntact(data...)
}

func testFixEndsStuckJob(t *testing.T) {
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: time.Minute}})
	data := x.Fill(slotsOfA.Head(20), 20)
	if x.a.Build.IsValkey { // a job waits for a frozen target
		target := x.b.ID()
		x.b.Freeze()
		x.a.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 19, "NODE", target)
		finding(t, x.Addr(), health.StuckMigration)
		ctl(t, x.fix()...).exits(1, "cancel the atomic migration")
		x.b.Thaw()
	} else { // a job retries for as long as its source has an open slot
		open(x.a, x.c, 100)
		x.b.Do("CLUSTER", "MIGRATION", "IMPORT", 0, 19)
		testbed.Until(t, "the job fails", func() bool { return strings.Contains(x.b.Do("CLUSTER", "MIGRATION", "STATUS", "ALL"), "STABLE") })
		finding(t, x.Addr(), health.StuckMigration)
		ctl(t, x.fix()...).exits(0, "cancel the atomic migration")
	}
	doc := ctl(t, "check", x.Addr(), "--json", "--wait", "30s").exits(0).json()
	equal(t, "jobs left", len(doc.Findings.With(health.RunningMigration, health.StuckMigration)), 0)
	equal(t, "the owner", x.OwnerOf(0), x.a)
	x.RequireIntact(data...)
}

func testAutoFallsBack(t *testing.T) {
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Password: "pw", Lines: []string{"requirepass pw"}}})
	data := x.Fill(slotsOfA.Head(20), 5)
	engineOf := func(slots string, flags ...string) string {
		return ctl(t, x.reshard(x.b, slots, append(flags, "-a", "pw", "--json")...)...).exits(0).json().Moves[0].Engine
	}
	if x.a.Build.IsValkey {
		ctl(t, x.reshard(x.b, "0", "-a", "pw", "--engine", "atomic")...).exits(4, "primaryauth")
		equal(t, "the engine without primaryauth", engineOf("0"), "classic")
		x.a.Do("CONFIG", "SET", "primaryauth", "wrong")
		ctl(t, x.reshard(x.b, "1", "-a", "pw")...).exits(0, "going on with the classic engine")
		x.a.Do("CONFIG", "SET", "primaryauth", "pw")
	}
	equal(t, "the engine", engineOf("2"), "atomic")
	for _, s := range x.Servers {
		s.Do("ACL", "SETUSER", "limited", "on", ">pw", "~*", "+@all", map[bool]string{true: "-cluster|migrateslots", false: "-cluster|migration"}[s.Build.IsValkey])
	}
	ctl(t, x.reshard(x.b, "3", "--user", "limited", "-a", "pw")...).exits(0, "classic")
	x.RequireIntact(data...)
}

func testClassicReturn(t *testing.T) {
	x := newTrio(t, withReplicas())
	returning, unrelated := x.Fill(slot.Of(5), 50), x.Fill(slot.Of(205), 50)
	ctl(t, x.reshard(x.b, "0-9")...).exits(0, "Engine: atomic")
	if !x.a.Build.IsValkey {
		readOnly(t).run(t, x.reshard(x.a, "5", "--limit-keys", "10", "--simulate")...).exits(4, "a failover of "+x.a.Addr())
	}
	failOverMidway := func(to *testbed.Server, slots string) outcome {
		return once(3, request.moves, func() { x.FailOver(x.ReplicaOf(to)) }).run(t, x.reshard(to, slots, "--engine", "classic", "--pipeline", "10")...)
	}
	// Slots that the shard has never migrated atomically are safe.
	successor := x.ReplicaOf(x.a)
	failOverMidway(x.a, "205").exits(0)
	x.Settle()
	x.RequireIntact(unrelated...)

	ctl(t, x.reshard(successor, "5")...).exits(0, "Engine: atomic")
	ctl(t, x.reshard(x.b, "5")...).exits(0, "Engine: atomic")
	o := failOverMidway(successor, "5")
	if x.Settle(); len(x.Readable(returning[0])) == returning[0].Count {
		o.exits(0)
	} else {
		o.exits(1, "would delete", "fewer than were sent")
	}
}

// An heir that was elected after it had heard of the move has accepted no write for those slots.
func TestAFailoverJustAfterAJobIsNoAlarm(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		if engine != "atomic" {
			return
		}
		x := newTrio(t, withReplicas())
		data, successor, started := x.Fill(slot.Of(1), 10), x.ReplicaOf(x.a), false
		app := x.Write(testbed.Workload{Slots: slotsOfA.Head(4)})
		afterStart := func(r request) bool {
			defer func() { started = started || r.startsJob() }()
			return started && r.starts // the rest of the job's own round trip has yet to be delivered
		}
		once(1, afterStart, func() {
			testbed.Eventually(t, func() error {
				if successor.View().SlotsOf(x.b.View().Self).Has(1) {
					return nil
				}
				return fmt.Errorf("the replica does not know of the move:\n%s", successor.Do("CLUSTER", "NODES"))
			})
			x.FailOver(successor)
		}).run(t, x.reshard(x.b, "1", "--engine", engine, "--connect-timeout", "1m")...).exits(0)
		app.Verify()
		x.RequireIntact(data...)
	})
}

// The heir knows from gossip that its shard has the slot, and clients put every name back.
func testRewrittenKeysHideNoLostJob(t *testing.T) {
	x := newTrio(t, withReplicas())
	d, heir := x.Fill(slot.Of(1), 40)[0], x.ReplicaOf(x.b)
	x.awaitReplication()
	started := false
	afterTheStart := func(r request) bool {
		if !started && r.startsJob() {
			heir.Do("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
			heir.Do("CLIENT", "KILL", "TYPE", "master")
			started = true
		}
		return started && pollsJob(r)
	}
	o := once(1, afterTheStart, func() {
		target := topology.NodeID(x.b.ID())
		testbed.Until(t, "the heir has heard of the job's end", func() bool { return heir.View().SlotsOf(target).Has(1) })
		x.replace(x.b, heir)
		for i := range d.Count {
			testbed.Eventually(t, func() error { return heir.Try("APPEND", d.Key(i), "more").Err() })
		}
	}).run(t, x.reshard(x.b, "1", "--json")...)
	equal(t, "what is left of a value", heir.Do("GET", d.Key(0)), "more")
	equal(t, "unaccounted", o.exits(1, "cannot confirm").json().Unaccounted.String(), "1")
}

// Redis would drop the job's keys, and call it completed.
func testNoJobStartsOnATargetThatRefusesWrites(t *testing.T) {
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(1), 40)
	var background sync.WaitGroup
	defer background.Wait()
	once(1, request.startsJob, func() {
		x.b.Do("CONFIG", "SET", "min-replicas-to-write", 1)
		background.Go(func() {
			time.Sleep(time.Second)
			x.b.Do("CONFIG", "SET", "min-replicas-to-write", 0)
		})
	}).run(t, x.reshard(x.b, "1")...).exits(0)
	x.RequireIntact(data...)
}

// The source has told the target to take the slot, and has yet to hear that it did.
func testCancelAtTheHandover(t *testing.T, mayPause bool) {
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"enable-debug-command yes"}}})
	data, counter := x.Fill(slot.Of(1), 5), testbed.Tag(1)+"counter"
	x.a.Do("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 1)
	if !mayPause {
		x.a.Do("ACL", "SETUSER", "default", "-client|pause")
	}
	const none = -1
	var acknowledged atomic.Bool
	var background sync.WaitGroup
	defer background.Wait()
	w := once(1, func(r request) bool { return r.is("CLUSTER CANCELSLOTMIGRATIONS") }, func() {
		x.a.Do("DEBUG", "DROP-CLUSTER-PACKET-FILTER", -2) // all of them
		x.a.Do("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 0)
		testbed.Until(t, "the target has the slot", func() bool { return x.b.Slots().Has(1) })
		background.Go(func() { acknowledged.Store(x.a.NewClient(0, time.Minute).Incr(t.Context(), counter).Err() == nil) })
		background.Go(func() {
			time.Sleep(200 * time.Millisecond)
			x.a.Do("DEBUG", "DROP-CLUSTER-PACKET-FILTER", none)
			x.b.Do("CLUSTER", "MEET", x.a.Host, x.a.Port)
		})
	})
	interrupt := sync.OnceFunc(func() { w.signals <- os.Interrupt })
	o := w.alsoWatching(func(r request) {
		if pollsJob(r) && strings.Contains(x.a.Do("CLUSTER", "GETSLOTMIGRATIONS"), "EXPORT") {
			interrupt()
		}
	}).run(t, x.reshard(x.b, "1")...)
	background.Wait()
	equal(t, "the source took a write for a slot that it had given away", acknowledged.Load(), !mayPause)
	equal(t, "ctl told of that in "+o.String(), o.says("writes of that moment may be missing"), !mayPause)
	x.Settle()
	x.RequireIntact(data...)
}

// The source holds its writes for only so long, and then takes them for a slot that it has given away.
func testHandoverOutlastsThePause(t *testing.T) {
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"enable-debug-command yes", "cluster-manual-failover-timeout 500"}}})
	x.Fill(slot.Of(1), 5)
	counter := testbed.Tag(1) + "counter"
	x.a.Do("SET", counter, 0)
	const all, none = -2, -1
	var acknowledged atomic.Bool
	var background sync.WaitGroup
	defer background.Wait()
	o := once(1, request.startsJob, func() {
		x.a.Do("DEBUG", "DROP-CLUSTER-PACKET-FILTER", all)
		background.Go(func() {
			testbed.Until(t, "the target has the slot", func() bool { return x.b.Slots().Has(1) })
			acknowledged.Store(x.a.Try("INCR", counter).Err() == nil)
			x.a.Do("DEBUG", "DROP-CLUSTER-PACKET-FILTER", none)
			x.b.Do("CLUSTER", "MEET", x.a.Host, x.a.Port)
		})
	}).run(t, x.reshard(x.b, "1")...)
	background.Wait()
	equal(t, "the source took the write", acknowledged.Load(), true)
	equal(t, "the counter, which has lost it", x.b.Do("GET", counter), "0")
	o.exits(1, "writes of that moment may be missing")
}
