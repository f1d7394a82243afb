package e2e

import (
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestDoneCountsTheKeysOnTheTarget(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		// A client deletes 30 of 100 keys after the plan has counted them.
		move := func(s slot.Slot, flags ...string) outcome {
			d := x.Fill(slot.Of(s), 100)[0]
			o := once(1, request.moves, func() {
				for i := 70; i < d.Count; i++ {
					x.a.Do("DEL", d.Key(i))
				}
			}).run(t, x.reshard(x.b, slot.Of(s).String(), append(flags, "--engine", engine)...)...).exits(0)
			d.Count = 70
			x.RequireIntact(d)
			return o
		}
		if o := move(1); !regexp.MustCompile(`Done.* 70 keys`).MatchString(o.stdout + o.stderr) {
			t.Errorf("want 70 keys done from %s", o)
		}
		equal(t, "keys_moved", move(2, "--json").json().KeysMoved, 70)
	})
}

func TestDeletesAndExpiryAreNotTakenForLoss(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withReplicas())
		data := x.Fill(slotsOfA.Head(30), 30)
		writer := x.Write(testbed.Workload{Slots: slot.Span(20, 29)})
		client := x.Client(0, time.Minute)
		var kept []testbed.Strings
		// Whole slots go, some that have moved and some that have not.
		doc := once(1, x.midway(), func() {
			for n, d := range data {
				if n%3 == 2 {
					kept = append(kept, d)
					continue
				}
				for i := range d.Count {
					_, err := client.Do([]string{"DEL", "PEXPIRE"}[n%3], d.Key(i), [][]any{nil, {1 + 10*i}}[n%3]...)
					must(t, err)
				}
			}
		}).run(t, x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "600", "--json")...).exits(0).json()
		equal(t, "unaccounted", doc.Unaccounted.String(), "")
		writer.Verify()
		equal(t, "deleted keys that exist", len(x.Readable(data[0])), 0)
		x.RequireIntact(kept...)
	})
}

func TestTargetThatLosesKeysMidwayNamesTheirSlots(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		shape  testbed.Shape
		strike func(trio)
	}{
		"flushed":         {withoutReplicas(), func(x trio) { x.b.Do("FLUSHALL") }},
		"restarted empty": {withoutReplicas(), func(x trio) { restartWith(x.t, x.b) }},
		"replaced by an empty replica": {withReplicas(), func(x trio) {
			restartWith(x.t, x.ReplicaOf(x.b), "masterauth wrong") // so that it cannot sync
			x.b.Kill()
		}},
	} {
		parallel(t, name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, engine string) {
				x := newTrio(t, fault.shape)
				data := x.Fill(slotsOfA.Head(60), 5) // so few that clients could have deleted them
				o := once(1, x.midway(), func() { fault.strike(x) }).run(t, x.reshard(x.b, "0-59", "--engine", engine, "--limit-keys", "150", "--json")...)
				equal(t, "the fault lost keys", x.requireAccounted(o, data).Empty(), false)
			})
		})
	}
}

// The old target is then alive under its old run id, but has synced away what only it had.
func TestTargetThatHangsAndIsReplacedLosesNothingInSilence(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withReplicas())
		data := x.Fill(slotsOfA.Head(40), 20)
		successor := x.ReplicaOf(x.b)
		var background sync.WaitGroup
		o := once(1, x.midway(), func() {
			mend := dropOut(t, successor)
			background.Go(func() {
				time.Sleep(time.Second)
				x.b.Freeze()
				defer x.b.Thaw()
				testbed.Until(t, "the replica is elected", successor.IsPrimary)
				mend()
			})
		}).run(t, x.reshard(x.b, "0-39", "--engine", engine, "--limit-keys", "200", "--json")...)
		background.Wait()
		x.AwaitRoles(3)
		x.requireAccounted(o, data)
	})
}

func TestTargetThatDiesAheadOfItsReplicaLosesNothingInSilence(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withReplicas())
		var data []testbed.Strings
		for s := range slotsOfA.Head(10).Each() { // more than a frozen replica's socket takes in
			data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(s), Count: 60, Size: 40_000}))
		}
		x.awaitReplication()
		successor, frozen := x.ReplicaOf(x.b), false
		afterTheFirstKeys := func(r request) bool {
			if !frozen && r.moves() {
				successor.Freeze()
				frozen = true
				return false
			}
			// A request in the same round trip would hold back the one that sends the keys.
			return frozen && r.starts && (engine == "classic" || pollsJob(r))
		}
		o := once(1, afterTheFirstKeys, func() {
			defer successor.Thaw()
			if engine == "atomic" {
				testbed.Until(t, "the servers hand the slots over", func() bool { return !x.a.Slots().Has(0) })
			}
			x.b.Kill()
		}).run(t, x.reshard(x.b, "0-9", "--engine", engine, "--json")...)
		x.replace(x.b, successor)
		if lost := x.requireAccounted(o, data); engine == "atomic" {
			equal(t, "the fault lost keys", lost.Empty(), false)
		}
	})
}

func TestSourceThatStallsKeepsItsJob(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		data, move, underWay := x.slowMove(engine)
		jobs, cancels := 0, 0
		once(1, underWay, func() {
			x.a.Freeze()
			later(t, 3600*time.Millisecond, x.a.Thaw)
		}).alsoWatching(func(r request) {
			if r.startsJob() {
				jobs++
			} else if r.is("CLUSTER MIGRATION CANCEL") || r.is("CLUSTER CANCELSLOTMIGRATIONS") {
				cancels++
			}
		}).run(t, move...).exits(0)
		equal(t, "cancellations", cancels, 0)
		equal(t, "jobs", jobs, map[string]int{"atomic": 1}[engine])
		equal(t, "the owner", x.OwnerOf(0), x.b)
		x.RequireIntact(data...)
	})
}
