package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// swapRoles fails the shard of slot 1 over. It requires one promotion that stands, and no pause left on the old primary.
func (x trio) swapRoles(w *wire) {
	x.t.Helper()
	old := x.OwnerOf(1)
	heir := x.ReplicaOf(old)
	promotions := func() int { return strings.Count(heir.Log(), "Setting secondary replication ID") }
	epoch, before := old.View().Me().Epoch, promotions()
	w.run(x.t, "failover", x.c.Addr(), heir.ID(), "--yes").exits(0)
	equal(x.t, "the owner", x.OwnerOf(1), heir)
	equal(x.t, "the heir has a newer epoch", heir.View().Me().Epoch > epoch, true)
	equal(x.t, "times that it was promoted", promotions()-before, 1)
	const wellBelowThePause = 3 * time.Second
	err := old.NewClient(0, wellBelowThePause).Set(x.t.Context(), testbed.Tag(1)+"probe", 1, 0).Err()
	equal(x.t, "the old primary redirects a write", err != nil && strings.HasPrefix(err.Error(), "MOVED"), true)
}

// A Redis replica keeps the votes of an election that it won for a minute, by default.
func TestTenFailoversOfOneShardLoseNoWrite(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slotsOfA.Head(5), 10)
	app := x.Write(testbed.Workload{Slots: slotsOfA.Head(20), Rate: 1000})
	for range 10 {
		x.swapRoles(newWire(nil))
	}
	app.Verify()
	x.RequireIntact(data...)
}

func TestOldVotesAreWaitedOutWithoutAScript(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	app := x.Write(testbed.Workload{Slots: slotsOfA.Head(20)})
	x.swapRoles(newWire(nil))
	x.swapRoles(newWire(nil))
	x.ReplicaOf(x.a).Do("ACL", "SETUSER", "default", "-eval")
	x.swapRoles(watching(func(r request) {
		if r.is("CLIENT PAUSE") {
			t.Errorf("%s was paused for a handover that could not follow", r.addr)
		}
	}))
	app.Verify()
}

// By then the pause may be over, and the primary ahead.
func TestALateTakeoverDoesNothing(t *testing.T) {
	t.Parallel()
	if testbed.DefaultBuild(t).IsValkey {
		t.Skip("Valkey forgets an election, so ctl never hands a shard over by itself")
	}
	x := newTrio(t, testbed.Shape{Replicas: 1})
	app := x.Write(testbed.Workload{Slots: slotsOfA.Head(20)})
	x.swapRoles(newWire(nil))
	x.swapRoles(newWire(nil))
	takeovers := 0
	isTakeover := func(r request) bool { return r.is("EVAL") && strings.Contains(r.words[1], "TAKEOVER") }
	x.swapRoles(once(1, isTakeover, func() { time.Sleep(2500 * time.Millisecond) }).alsoWatching(func(r request) {
		if isTakeover(r) {
			takeovers++
		}
	}))
	equal(t, "a second attempt was needed", takeovers > 1, true)
	app.Verify()
}

func TestAFailoverThatFailsLateIsNotToBeRepeatedBlindly(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	heir := x.ReplicaOf(x.a)
	x.a.Do("CONFIG", "SET", "masterauth", "wrong") // so that it cannot follow its heir
	ctl(t, "failover", x.c.Addr(), x.a.ID(), "--yes", "--wait", "5s").exits(1, "swap the roles back", "ctl info").lacks("run the same command again")
	equal(t, "the owner", x.OwnerOf(1), heir)
}
