package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// A manual failover holds the old primary's writes while its replica is elected.
func TestHandoverWaitsForATargetThatHoldsWrites(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slotsOfA.Head(1), 5)
	var background sync.WaitGroup
	var sent, takenWhilePaused bool
	afterTheKeys := func(r request) bool {
		sent = sent || r.moves()
		return sent && r.addr == x.b.Addr()
	}
	once(1, afterTheKeys, func() {
		x.b.Do("CLIENT", "PAUSE", 20_000, "WRITE")
		background.Go(func() {
			time.Sleep(time.Second)
			takenWhilePaused = x.b.Slots().Has(0)
			x.b.Do("CLIENT", "UNPAUSE")
		})
	}).run(t, x.reshard(x.b, "0", "--engine", "classic")...).exits(0)
	background.Wait()
	equal(t, "the target took the slot while it held writes", takenWhilePaused, false)
	equal(t, "the owner", x.OwnerOf(0), x.b)
	x.RequireIntact(data...)
}

func TestAFormerPrimaryCannotReclaimSlotsThatHaveMoved(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	moved := slotsOfA.Head(60)
	data := x.Fill(moved, 1)
	successor := x.crash(x.a)
	testbed.Until(t, "the replica is elected", successor.IsPrimary)
	// With no replica to wait for, the handover races the target's broadcasts.
	replica := x.ReplicaOf(x.b)
	ctl(t, "del-node", x.c.Addr(), replica.ID(), "--yes").exits(0)
	replica.Kill()
	ctl(t, x.reshard(x.b, moved.String(), "--engine", "classic")...).exits(0)

	before := len(successor.Log())
	x.Rejoin(x.a, successor)
	x.Settle()
	// A slot that the successor gave back to the failed node would have taken it down.
	if log := successor.Log()[before:]; strings.Contains(log, "Cluster state changed: fail") {
		t.Errorf("the successor accepted the old primary's claim:\n%s", log)
	}
	x.RequireIntact(data...)
}

// Valkey runs SETSLOT on the replicas first, and on their primary once they have acknowledged it.
func TestATargetDiesWhileItTakesSlots(t *testing.T) {
	t.Parallel()
	parallel(t, "at the first step", func(t *testing.T) { testTargetDiesAt(t, request.assignsSlots) })
	parallel(t, "at SETSLOT", func(t *testing.T) {
		testTargetDiesAt(t, func(r request) bool { return r.assignsSlots() && r.is("CLUSTER SETSLOT") })
	})
}

func testTargetDiesAt(t *testing.T, step func(request) bool) {
	x := newTrio(t, withReplicas())
	data := x.Fill(slotsOfA.Head(3), 20)
	x.a.Do("CLUSTER", "BUMPEPOCH") // the source's claim outranks the target's
	x.Settle()
	successor := x.ReplicaOf(x.b)
	var background sync.WaitGroup
	once(1, step, func() {
		successor.Freeze()
		background.Go(func() {
			time.Sleep(200 * time.Millisecond)
			x.b.Freeze()
			successor.Thaw()
			testbed.Until(t, "the replica is elected", successor.IsPrimary)
			x.b.Kill()
		})
	}).run(t, x.reshard(x.b, "0-2", "--engine", "classic")...).exits(0)
	background.Wait()
	equal(t, "the owner", x.OwnerOf(0), successor)
	x.RequireIntact(data...)
}

// The source's replica can then be elected only once it has dropped the slots too.
func TestEachHandoverIsBroadcast(t *testing.T) {
	t.Parallel()
	shape := withReplicas()
	shape.NodeTimeout = time.Minute // so that gossip is slow
	x := newTrio(t, shape)
	data := x.Fill(slotsOfA.Head(8), 5)
	successor := x.ReplicaOf(x.a)
	for s := range slotsOfA.Head(8).Each() {
		once(1, x.tellsTheSource, func() {
			for start := time.Now(); !strings.Contains(successor.Do("CLUSTER", "NODES"), fmt.Sprintf("connected %d-199", s+1)); {
				if time.Sleep(10 * time.Millisecond); time.Since(start) > time.Second {
					t.Fatalf("the source's replica has not heard of slot %d", s)
				}
			}
		}).run(t, x.reshard(x.b, fmt.Sprint(s), "--engine", "classic")...).exits(0)
	}
	x.RequireIntact(data...)
}

func TestASlotTakenBackAfterItsHandoverFailsTheRun(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slot.Of(0), 5)
	hooked(1, x.tellsTheSource, func() fate {
		x.a.Do("CLUSTER", "SETSLOT", 0, "IMPORTING", x.b.ID())
		x.a.Do("CLUSTER", "SETSLOT", 0, "NODE", x.a.ID())
		testbed.Until(t, "the target loses the slot", func() bool { return !x.b.Slots().Has(0) })
		return loseRequest
	}).run(t, x.reshard(x.b, "0", "--engine", "classic")...).exits(1, "took slot 0 back")
	equal(t, "the owner", x.OwnerOf(0), x.b)
}

// On Valkey 9, replicas make the handover a different series of writes from the one that the cut tests see.
func TestHandoverWithReplicasSurvivesEachCut(t *testing.T) {
	t.Parallel()
	for name, fatal := range map[string]bool{"the connection drops": false, "ctl is killed": true} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			const mostWrites = 40
			data := x.Fill(slotsOfA.Head(mostWrites), 5)
			x.b.Do("CLUSTER", "BUMPEPOCH") // so that it has to be outranked
			x.Settle()
			for nth := range mostWrites {
				sent := false
				w := killedAt(nth+1, loseReply, func(r request) bool {
					counts := sent && (!r.reads() || r.is("EXEC"))
					sent = sent || r.moves()
					return counts
				}).mayMiss()
				w.fatal = fatal
				move := x.reshard(x.b, fmt.Sprint(nth), "--engine", "classic")
				if first := w.run(t, move...); !w.wasCut() {
					first.exits(0)
				}
				ctl(t, move...).exits(0)
				equal(t, "the owner", x.OwnerOf(slot.Slot(nth)), x.b)
				x.Settle()
				x.RequireIntact(data...)
				if !w.fired() {
					equal(t, "a cut fired", nth > 0, true)
					return
				}
			}
			t.Errorf("a handover has more than %d writes", mostWrites)
		})
	}
}

// Every node has to work through each broadcast, while its clients wait.
func TestAWindowIsNotAnnouncedSlotBySlot(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 1)
	pongs := func() int {
		count := regexp.MustCompile(`pong_sent:(\d+)`).FindStringSubmatch(x.b.Do("CLUSTER", "INFO"))
		n, err := strconv.Atoi(count[1])
		must(t, err)
		return n
	}
	before := pongs()
	ctl(t, x.reshard(x.b, "0-149", "--engine", "classic")...).exits(0)
	equal(t, "fewer announcements than slots", pongs()-before < 150, true)
	x.RequireIntact(data...)
}

func TestATargetThatHasJustFilledUpStillTakesItsSlots(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Span(0, 19), 2)
	once(1, request.assignsSlots, func() { x.b.Do("CONFIG", "SET", "maxmemory", 1) }).
		run(t, x.reshard(x.b, "0-19", "--engine", "classic")...).exits(0)
	equal(t, "the target's slots", x.b.Slots().String(), "0-19,200-399")
	x.b.Do("CONFIG", "SET", "maxmemory", 0) // Redis 6.2 would refuse the transaction that counts its keys
	x.RequireIntact(data...)
}

// Without MULTI, the steps of a transaction would run one by one, with slots unmarked in between.
func TestATargetWithoutTransactionsKeepsItsMarks(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Span(0, 19), 2)
	once(1, request.moves, func() { x.b.Do("ACL", "SETUSER", "default", "-multi") }).alsoWatching(func(r request) {
		if slices.Contains(r.words, "STABLE") {
			t.Errorf("%s got %q", r.addr, r.words)
		}
		if x.tellsTheSource(r) {
			x.b.Do("ACL", "SETUSER", "default", "+multi")
		}
	}).run(t, x.reshard(x.b, "0-19", "--engine", "classic")...).exits(0)
	x.RequireIntact(data...)
}
