package e2e

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/testbed"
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
	heir := x.crash(x.a)
	testbed.Until(t, "the replica is elected", heir.IsPrimary)
	// With no replica to wait for, the handover races the target's broadcasts.
	replica := x.ReplicaOf(x.b)
	ctl(t, "del-node", x.c.Addr(), replica.ID(), "--yes").exits(0)
	replica.Kill()
	ctl(t, x.reshard(x.b, moved.String(), "--engine", "classic")...).exits(0)

	before := len(heir.Log())
	x.Rejoin(x.a, heir)
	x.Settle()
	// A slot that the heir gave back to the failed node would have taken it down.
	if log := heir.Log()[before:]; strings.Contains(log, "Cluster state changed: fail") {
		t.Errorf("the heir accepted the old primary's claim:\n%s", log)
	}
	x.RequireIntact(data...)
}
