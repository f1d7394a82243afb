package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// chaosFault is one kind of trouble.
type chaosFault struct {
	name  string
	form  func(*chaosRun) // forms a cluster for this run alone, with the trouble in the target's shard
	early func(*chaosRun) // runs before the client starts to write
	plan  func(*chaosRun) // runs just before ctl, and sets what happens at its writes

	// A harmless fault loses nothing by itself, so ctl has to ride it out. Only such a one may come
	// with a killed ctl, and only if it lasts no longer than the run.
	harmless, mayKill bool
}

var chaosFaults = []chaosFault{
	{name: "kill ctl", plan: (*chaosRun).killCtl, harmless: true, mayKill: true},
	{name: "dropped connections", plan: (*chaosRun).dropConnections, harmless: true, mayKill: true},
	{name: "tunnel drops and returns", plan: (*chaosRun).dropTunnel, harmless: true},
	{name: "short freeze", plan: (*chaosRun).freezeBriefly, harmless: true, mayKill: true},
	{name: "failover", plan: (*chaosRun).failOver, harmless: true, mayKill: true},
	{name: "clean restart", plan: (*chaosRun).restartCleanly, harmless: true, mayKill: true},
	{name: "crash in sync", plan: (*chaosRun).crashInSync, harmless: true, mayKill: true},
	{name: "freeze until replaced", plan: (*chaosRun).freezeUntilReplaced, harmless: true, mayKill: true},
	{name: "slow resync", plan: (*chaosRun).resyncSlowly, harmless: true},
	{name: "MISCONF", plan: (*chaosRun).failToSave, harmless: true},
	{name: "NOREPLICAS", plan: (*chaosRun).lackReplicas, harmless: true},
	{name: "older replica", form: (*chaosRun).formWithOlderReplica, plan: (*chaosRun).mixVersions, harmless: true},
	{name: "older target", form: (*chaosRun).formWithOlderTarget, plan: (*chaosRun).mixVersions, harmless: true},
	{name: "resync past the deadline", plan: (*chaosRun).resyncTooSlowly},
	{name: "crash with the replica behind", plan: (*chaosRun).crashAhead},
	{name: "hang, replaced, wake", plan: (*chaosRun).hangAndWake},
	{name: "old snapshot", early: (*chaosRun).takeSnapshot, plan: (*chaosRun).restart},
}

func (r *chaosRun) dropTunnel() {
	long := r.between(100*time.Millisecond, 3*time.Second)
	r.strike(func() { r.line.tunnel.drop(long) })
}

func (r *chaosRun) restartCleanly() {
	r.strike(func() {
		r.victim.ShutDown()
		r.victim.Start()
	})
}

// losesWritesFromNow is for a fault after which the victim's writes may be gone, whatever ctl does.
func (r *chaosRun) losesWritesFromNow() {
	const inFlight = 200 * time.Millisecond // to its replica
	r.losingSince = time.Now().Add(-inFlight)
}

func (r *chaosRun) killCtl() {
	r.killAt = r.strikeAt
	r.strike(func() {})
}

func (r *chaosRun) dropConnections() {
	how := fate(1 + r.random.IntN(2))
	for i := range 4 {
		r.cuts[r.strikeAt+17*i] = how
	}
	r.strike(func() {})
}

func (r *chaosRun) freezeBriefly() {
	frozen, long := []*testbed.Server{r.victim, r.replica}[r.random.IntN(2)], r.between(200*time.Millisecond, 1700*time.Millisecond)
	r.strike(func() {
		frozen.Freeze()
		r.background.Go(func() { time.Sleep(long); frozen.Thaw() })
	})
}

func (r *chaosRun) failOver() {
	r.strike(func() { r.background.Go(func() { r.FailOver(r.replica) }) })
}

func (r *chaosRun) crashInSync() { r.strike(func() { r.crash(r.victim) }) }

func (r *chaosRun) awaitElection() { testbed.Until(r.t, "the replica is elected", r.replica.IsPrimary) }

func (r *chaosRun) freezeUntilReplaced() {
	r.strike(func() {
		r.Quiesce(r.victim, r.replica)
		r.victim.Freeze()
		r.background.Go(func() { r.awaitElection(); r.victim.Kill() })
	})
}

// cutLink keeps the replica from its primary, by a wrong login. Freezing it would not do: its
// kernel would go on taking the stream.
func (r *chaosRun) cutLink() (mend func()) {
	logIn := func(as string) {
		r.replica.Do("CONFIG", "SET", "masteruser", as)
		r.replica.Do("CONFIG", "SET", "masterauth", as)
	}
	logIn("nobody")
	r.replica.Do("CLIENT", "KILL", "TYPE", "master")
	equal(r.t, "the replica's link", r.replica.Info("master_link_status"), "down")
	return func() { logIn("") }
}

// dropReplica leaves the replica waiting for a full sync, which starts once it is released.
func (r *chaosRun) dropReplica() (release func()) {
	mend := r.cutLink()
	set := func(name string, value any) { r.victim.Do("CONFIG", "SET", name, value) }
	set("repl-diskless-sync", "yes")
	set("repl-diskless-sync-delay", 600)
	set("repl-backlog-size", 16<<10)
	ballast := testbed.Tag(r.victim.Slots().Minus(inPlay).List()[0]) + "ballast"
	for range 8 { // overruns the backlog
		r.victim.Do("SET", ballast, strings.Repeat("x", 32<<10))
	}
	r.victim.Do("DEL", ballast)
	mend()
	return func() {
		equal(r.t, "the replica's link before its sync", r.replica.Info("master_link_status"), "down")
		set("repl-backlog-size", 1<<20)
		set("repl-diskless-sync-delay", 0)
	}
}

func (r *chaosRun) resyncSlowly() {
	long := r.between(time.Second, 5*time.Second)
	r.strike(func() { r.later(long, r.dropReplica()) })
}

// resyncTooSlowly then kills a target, which takes with it whatever ctl left on it alone.
func (r *chaosRun) resyncTooSlowly() {
	r.strike(func() {
		r.losesWritesFromNow()
		after := r.dropReplica()
		if r.onTarget {
			r.mayStop = true
			after = func() {
				r.wantNone("slots left open on the target", r.victim.View().Me().Marked())
				r.victim.Kill()
			}
		}
		r.later(time.Minute, after)
	})
}

// crashAhead kills the primary a few writes after its replica's link, or sooner if ctl waits.
// Either way, ctl still has writes to send.
func (r *chaosRun) crashAhead() {
	r.strikeAt = min(r.strikeAt, r.span-1)
	long := r.between(300*time.Millisecond, time.Second)
	var mend func()
	crash := sync.OnceFunc(func() {
		r.victim.Kill()
		mend()
	})
	r.strike(func() {
		r.losesWritesFromNow()
		mend = r.cutLink()
		r.later(long, crash)
	})
	r.steps[min(r.strikeAt+1+r.random.IntN(20), r.span)] = crash
}

func (r *chaosRun) hangAndWake() {
	long := r.between(0, 500*time.Millisecond)
	r.strike(func() {
		r.losesWritesFromNow()
		r.victim.Freeze()
		r.background.Go(func() {
			defer r.victim.Thaw()
			r.awaitElection()
			time.Sleep(long)
		})
	})
}

// takeSnapshot then adds keys to the slots that will move, so that a source's snapshot is old too.
func (r *chaosRun) takeSnapshot() {
	r.victim.Do("SAVE")
	r.losesWritesFromNow()
	r.unsaved = len(r.data)
	late := fmt.Sprint("late", len(r.data), ":")
	for x := range r.moving.Each() {
		r.data = append(r.data, r.Load(testbed.Strings{Prefix: testbed.Tag(x) + late, Count: 3, Size: 16}))
	}
}

// restart is too quick for a failover, so the replica follows its primary back in time.
func (r *chaosRun) restart() {
	r.strike(func() {
		r.victim.Kill()
		r.victim.Start()
	})
}

// refuseWrites has the victim answer with the error for a while, from before the run or during it.
func (r *chaosRun) refuseWrites(reply string, begin, mend func()) {
	long := r.between(500*time.Millisecond, 4*time.Second)
	key := testbed.Tag(r.victim.Slots().Minus(inPlay).List()[0]) + "absent"
	act := func() {
		begin()
		testbed.Until(r.t, "the node answers "+reply, func() bool { return strings.HasPrefix(fmt.Sprint(r.victim.Try("DEL", key).Err()), reply) })
		r.later(long, mend)
	}
	if r.random.IntN(3) > 0 {
		r.strike(act)
		return
	}
	act()
	// A job needs no write on its source.
	r.strikeAt, r.fired, r.mayRefuse = 0, true, r.onTarget || r.engine == "classic"
}

// failToSave can crash the target of an atomic job, so its mending allows for a dead server.
func (r *chaosRun) failToSave() {
	file := filepath.Join(r.victim.Dir, "dump.rdb")
	r.refuseWrites("MISCONF", func() {
		must(r.t, os.RemoveAll(file))
		must(r.t, os.Mkdir(file, 0o700))
		r.victim.Do("CONFIG", "SET", "save", "3600 1")
		testbed.Eventually(r.t, func() error { return r.victim.Try("BGSAVE").Err() }) // a job may have forked
	}, func() {
		must(r.t, os.Remove(file))
		r.victim.Try("CONFIG", "SET", "save", "")
		testbed.Until(r.t, "the node saves", func() bool { return !r.victim.Running() || r.victim.Try("SAVE").Err() == nil })
	})
}

func (r *chaosRun) lackReplicas() {
	r.refuseWrites("NOREPLICAS",
		func() { r.victim.Do("CONFIG", "SET", "min-replicas-to-write", 2) },
		func() { r.victim.Try("CONFIG", "SET", "min-replicas-to-write", 0) })
}

// formWithOlderReplica stops halfway through a rolling upgrade. The older server could not load
// the newer one's snapshot, but after a failover it needs none.
func (r *chaosRun) formWithOlderReplica() {
	r.formMixed(r.target)
	r.FailOver(r.ReplicaOf(r.primaryOf(r.target)))
	r.AwaitRoles(chaosShards)
	r.Settle()
}

func (r *chaosRun) formWithOlderTarget() { r.formMixed(r.target, r.target+chaosShards) }

func (r *chaosRun) mixVersions() {
	older, newer := testbed.OlderAndNewer(r.t)
	r.strikeAt, r.fired = 0, r.replica.Build == older
	// An older server can read a newer one's keys only if their formats are the same.
	r.mayRefuse = older.String() != newer.String()
}
