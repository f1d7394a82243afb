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

func isTakeover(r request) bool { return r.is("EVAL") && strings.Contains(r.words[1], "TAKEOVER") }

func TestADisturbedHandoverLosesNoWrite(t *testing.T) {
	t.Parallel()
	if build := testbed.DefaultBuild(t); build.IsValkey && build.AtLeast(9, 0) {
		t.Skip("this server forgets an election, so ctl never hands a shard over by itself")
	}
	for name, c := range map[string]struct {
		delay    time.Duration
		fate     fate
		attempts int
	}{
		"the request comes late": {2500 * time.Millisecond, deliver, 2},
		"the request is lost":    {0, loseRequest, 2},
		"the reply is lost":      {0, loseReply, 1},
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Replicas: 1})
			app := x.Write(testbed.Workload{Slots: slotsOfA.Head(20)})
			x.swapRoles(newWire(nil))
			x.swapRoles(newWire(nil))
			attempts := 0
			x.swapRoles(hooked(1, isTakeover, func() fate {
				time.Sleep(c.delay)
				return c.fate
			}).alsoWatching(func(r request) {
				if isTakeover(r) {
					attempts++
				}
			}))
			equal(t, "attempts", attempts, c.attempts)
			app.Verify()
		})
	}
}

func TestAFailoverThatFailsLateIsNotToBeRepeatedBlindly(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	heir := x.ReplicaOf(x.a)
	x.a.Do("CONFIG", "SET", "masterauth", "wrong") // so that it cannot follow its heir
	ctl(t, "failover", x.c.Addr(), x.a.ID(), "--yes", "--wait", "5s").exits(1, "swap the roles back", "ctl info").lacks("run the same command again")
	equal(t, "the owner", x.OwnerOf(1), heir)
}

// On Redis 6.2 it comes back with its primary's epoch, under which a takeover would not win.
func TestARestartedReplicaIsPromotedAfterOtherFailovers(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}, Replicas: 2})
	app := x.Write(testbed.Workload{Slots: slotsOfA.Head(20)})
	first, second := x.Servers[3], x.Servers[6]
	promote := func(heir *testbed.Server) {
		ctl(t, "failover", x.c.Addr(), heir.ID(), "--yes").exits(0)
		equal(t, "the owner", x.OwnerOf(1), heir)
	}
	promote(first)
	promote(x.a)
	second.Do("CLUSTER", "SAVECONFIG")
	second.Kill()
	second.Start()
	x.Settle()
	promote(second)
	app.Verify()
}
