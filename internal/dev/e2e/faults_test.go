package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestTargetThatRestartsEmptyFailsTheRun(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slot.Of(1), 100)
	once(4, request.moves, func() {
		x.b.Kill()
		x.b.Start()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--pipeline", "10")...).exits(1, "fewer than were sent")
	x.RequireWhole()
}

func TestHeirWithNoneOfASlotsKeysFailsTheRun(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	x.Fill(slot.Of(1), 100)
	once(1, x.tellsTheSource, func() {
		x.b.Do("FLUSHALL")
		x.crash(x.b)
	}).run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, "fewer than were sent")
}

func TestPassingErrorsAreRiddenOut(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(x trio) (mend func()){
		"CLUSTERDOWN": func(x trio) func() {
			x.b.Do("CLUSTER", "DELSLOTS", 399)
			return func() { x.b.Try("CLUSTER", "ADDSLOTS", 399) }
		},
		"NOREPLICAS": func(x trio) func() {
			x.b.Do("CONFIG", "SET", "min-replicas-to-write", 1)
			return func() { x.b.Try("CONFIG", "SET", "min-replicas-to-write", 0) }
		},
		"LOADING": func(x trio) func() {
			x.restartSlowly(x.b, 2*time.Second)
			return func() {}
		},
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{})
			data := x.Fill(slotsOfA.Head(10), 10)
			once(3, request.moves, func() {
				time.AfterFunc(time.Second, trouble(x))
			}).run(t, x.reshard(x.b, "0-9", "--engine", "classic")...).exits(0)
			x.RequireIntact(data...)
		})
	}
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slotsOfA.Head(10), 10)
		writes := 0
		newWire(func(r request) fate {
			if !r.reads() && !slices.Contains(r.words, "COPY") {
				writes++
				return map[int]fate{1: loseReply, 2: loseRequest, 25: loseReply, 50: loseRequest, 75: loseReply}[writes]
			}
			return deliver
		}).run(t, x.reshard(x.b, "0-9", "--engine", engine)...).exits(0)
		// An atomic move is one write, and may need no other once its reply is lost.
		equal(t, "every cut fired", writes >= map[string]int{"classic": 75, "atomic": 1}[engine], true)
		x.RequireIntact(data...)
	})
}

func TestKeyDeletedDuringATimedOutMigrateStaysDeleted(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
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
		case r.is("INFO COMMANDSTATS") && r.starts && noted && !acted:
			acted = true
			queued.Wait()
			x.a.Do("DEL", d.Key(0))
			x.a.Do("SET", d.Key(1), "newer")
			x.b.Thaw()
		}
		noted = noted || r.moves()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--timeout", "1s")...).exits(0)
	equal(t, "the target froze and woke", acted, true)
	x.RequireWhole()
	equal(t, "deleted keys that exist", x.b.Do("EXISTS", d.Key(0), d.Key(2)), "0")
	equal(t, "the rewritten key", x.b.Do("GET", d.Key(1)), "newer")
	equal(t, "the untouched keys", fmt.Sprint(x.Readable(d)), "[3 4]")
}

func TestMoveFollowsTheShard(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, name := range []string{"source fails over", "target fails over", "source crashes", "target crashes"} {
			parallel(t, name, func(t *testing.T) {
				x := newTrio(t, withReplicas())
				data := x.Fill(slotsOfA.Head(30), 20)
				writer := x.Write(testbed.Workload{Slots: slotsOfA.Head(30), Timeout: time.Second})
				victim, owner := x.a, x.b
				if strings.HasPrefix(name, "target") {
					victim, owner = x.b, x.ReplicaOf(x.b)
				}
				move := x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "1500")
				resume := func() {}
				o := once(2, request.moves, func() {
					// No client writes to a source's heir before ctl has marked it.
					if victim == x.a {
						resume = writer.Pause()
					}
					if strings.HasSuffix(name, "crashes") {
						x.crash(victim)
					} else {
						x.FailOver(x.ReplicaOf(victim))
					}
				}).run(t, move...)
				resume()
				if name == "target crashes" && engine == "classic" && victim.Build.IsValkey {
					o.exits(1, saysDeadImporter, "nodes.conf")
				} else {
					o.exits(0)
				}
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
	x := newTrio(t, testbed.Shape{})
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
