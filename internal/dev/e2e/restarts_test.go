package e2e

import (
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// With no replica there are no offsets, and under writes the counts prove nothing.
func TestACleanRestartIsNoAlarm(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, end := range []string{"source", "target"} {
			parallel(t, end, func(t *testing.T) {
				x := newTrio(t, withoutReplicas())
				data := append(x.Fill(slotsOfA.Head(40), 20), x.Fill(slotsOfB.Head(5), 20)...)
				app := x.Write(testbed.Workload{Slots: slotsOfA.Head(60).Union(slotsOfB.Head(5)), Timeout: time.Second})
				victim := map[string]*testbed.Server{"source": x.a, "target": x.b}[end]
				once(1, x.midway(), func() {
					victim.ShutDown()
					victim.Start()
				}).run(t, x.reshard(x.b, "0-39", "--engine", engine, "--limit-keys", "1000")...).exits(0, "has restarted")
				x.Settle()
				app.Verify()
				x.RequireIntact(data...)
			})
		}
	})
}

func TestATargetThatRestartsABatchBehindIsNoSuccess(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withoutReplicas())
	data := x.Fill(slotsOfA.Head(20), 50)
	x.Write(testbed.Workload{Slots: slot.Span(190, 210), Timeout: time.Second, Rate: 2000})
	batches := 0
	o := once(12, request.moves, func() {
		x.b.Kill()
		x.b.Start()
	}).alsoWatching(func(r request) {
		if r.moves() {
			if batches++; batches == 10 {
				x.b.Do("SAVE")
			}
		}
	}).run(t, x.reshard(x.b, "0-19", "--engine", "classic", "--pipeline", "20", "--json")...)
	equal(t, "the fault lost keys", x.requireAccounted(o, data).Empty(), false)
}

func TestASourceThatRestartsEmptyStopsTheRun(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withoutReplicas())
		x.Fill(slotsOfA, 10)
		restartUnderClients := func() {
			restartWith(t, x.a)
			x.b.Do("DEL", testbed.Tag(200)+"any")
		}
		doc := once(1, x.midway(), restartUnderClients).
			run(t, x.reshard(x.b, "0-198", "--engine", engine, "--limit-keys", "400", "--json")...).exits(1, "with older data").json()
		equal(t, "it went on to the end", doc.Left.Empty(), false)
	})
}

// A server remembers only one earlier stream, so after two failovers offsets prove nothing.
func TestASourceThatFailsOverAndBackHasLostNothing(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slot.Of(1), 20)
	doomed, slow := x.Fill(slot.Of(5), 200)[0], x.Fill(slot.Of(400), 200)
	app := x.Write(testbed.Workload{Slots: slot.Span(5, 20)})
	client := x.Client(0, time.Minute)
	afterTheFirstSource := func(r request) bool { return r.moves() && r.addr == x.c.Addr() && x.b.Slots().Has(1) }
	once(1, afterTheFirstSource, func() {
		replica := x.ReplicaOf(x.a)
		for _, heir := range []*testbed.Server{replica, x.a} {
			x.FailOver(heir)
			x.AwaitRoles(3)
		}
		for i := range 170 {
			_, err := client.Do("DEL", doomed.Key(i))
			must(t, err)
		}
	}).run(t, x.reshard(x.b, "1,400", "--engine", "classic", "--limit-keys", "100", "--connect-timeout", "1m")...).exits(0)
	app.Verify()
	x.RequireIntact(append(data, slow...)...)
}

// The old target has just taken a slot that its heir did not know of, so it stays a primary.
func TestATakeoverIsNotBlamedOnAnotherTool(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: time.Second}, Replicas: 1})
	data, heir := x.Fill(slotsOfA.Head(20), 20), x.ReplicaOf(x.b)
	o := hooked(1, x.midway(), func() fate {
		x.awaitReplication()
		taken := x.b.Slots().Minus(slotsOfB).List()[0]
		heir.Pipe([][]any{{"CLUSTER", "DELSLOTS", int(taken)}, {"CLUSTER", "FAILOVER", "TAKEOVER"}})
		testbed.Until(t, "the old target hears of it", func() bool { return !x.b.Slots().Overlaps(slotsOfB) })
		return deliver
	}).run(t, x.reshard(x.b, "0-19", "--engine", "classic", "--limit-keys", "200")...).lacks("another tool")
	if x.b.Build.IsValkey { // it knows its shard, and follows the heir all the same
		o.exits(0)
	} else {
		o.exits(1, "stepped down")
	}
	equal(t, "the slots that lost keys", x.lost(data).String(), "")
}

// A frozen source runs the MIGRATE that it was sent when it wakes, whoever has replaced it.
func TestASourceThatMayYetSendItsKeysIsNoSuccess(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	x.Fill(slot.Of(1), 10)
	doc := once(1, request.moves, func() {
		x.awaitReplication()
		x.a.Freeze()
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--json")...).exits(1, "sends them when it wakes", "kill it").json()
	equal(t, "done", doc.Done.String(), "1")
	equal(t, "unaccounted", doc.Unaccounted.String(), "1")
}
