package e2e

import (
	"cmp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestRateLimitsHold(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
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
	x := newTrio(t, testbed.Shape{Replicas: 1})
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
		if r.assignsSlots() && frozen.Load() {
			t.Error("a slot was handed over before the target's replica had its keys")
		}
	}).run(t, x.reshard(x.b, "0-2", "--engine", "classic")...).exits(0)
	equal(t, "the replica froze", frozeOnce, true)
	x.b.Kill()
	replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	x.Settle()
	x.RequireIntact(data...)
}

func TestThePlanOfALongMoveSaysHowLong(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slotsOfA, 3)
	ctl(t, x.reshard(x.b, "0-199", "--simulate", "--limit-keys", "5")...).exits(0, "about 2 minutes")
	equal(t, "a short move has a duration", strings.Contains(ctl(t, x.reshard(x.b, "0-199", "--simulate")...).stdout, "Expect"), false)
}
