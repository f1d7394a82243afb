package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestRollBackUndoesMovesThatCouldBeFinished(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Span(1, 3), 20)
	for s, sent := range map[slot.Slot]int{1: 1, 2: 10, 3: 19} {
		open(x.a, x.b, s)
		send(x.a, x.b, s, sent)
	}
	ctl(t, x.fix("--roll-back")...).exits(0)
	equal(t, "the source's slots", x.a.Slots().String(), slotsOfA.String())
	x.RequireIntact(data...)
}

func TestRollBackClosesTheSlotsOfATargetThatRefusesWrites(t *testing.T) {
	t.Parallel()
	for _, refusal := range writeRefusals {
		parallel(t, refusal.name, func(t *testing.T) {
			x := newTrio(t, withoutReplicas())
			data := x.Fill(slot.Span(1, 2), 20)
			for s := range slot.Span(1, 3).Each() {
				open(x.a, x.b, s)
			}
			refusal.start(t, x.b)
			ctl(t, x.fix("--roll-back")...).exits(1, "1 error that fix cannot repair", "refuses writes")
			equal(t, "the source's slots", x.a.Slots().String(), slotsOfA.String())
			x.a.Do("SET", testbed.Tag(1)+"new", "taken")
			x.RequireIntact(data...)
		})
	}
}

func TestPromotingAReplicaWithNoDataNeedsConsent(t *testing.T) {
	t.Parallel()
	// With the servers' default, such a replica does not stand for election by itself.
	const byDefault = "cluster-replica-validity-factor 10"
	for name, stage := range map[string]func(x trio, replica *testbed.Server){
		"it came back empty": func(x trio, replica *testbed.Server) {
			replica.Kill()
			x.a.Kill()
			restartWith(x.t, replica, byDefault)
		},
		"it never synced": func(x trio, replica *testbed.Server) {
			restartWith(x.t, replica, byDefault, "masterauth wrong")
			testbed.Until(x.t, "the replica tries to sync", func() bool { return strings.Contains(replica.Log(), "Unable to AUTH") })
			x.a.Kill()
		},
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			x.Fill(slot.Of(1), 10)
			elsewhere := x.Fill(slot.Of(201), 10)
			replica, dead := x.ReplicaOf(x.a), x.a.View().Self
			stage(x, replica)
			for _, s := range x.Running() {
				testbed.Until(t, s.Addr()+" misses the primary", func() bool { return s.View().Member(dead).Failing() })
			}
			equal(t, "the replica", replica.Info("role")+" with "+replica.Do("DBSIZE"), "slave with 0")
			x.refuses("--accept-data-loss", x.fix("--force-failover")...)
			ctl(t, x.fix("--force-failover", "--accept-data-loss")...).exits(0)
			equal(t, "the owner", x.OwnerOf(1), replica)
			equal(t, "the other shard's slots that lost keys", x.lost(elsewhere).String(), "")
		})
	}
}

func TestKeysFromAnOldSnapshotAreLeftToTheOperator(t *testing.T) {
	t.Parallel()
	for _, choice := range []string{"discard", "keep"} {
		parallel(t, choice, func(t *testing.T) { testOldSnapshot(t, choice) })
	}
}

func testOldSnapshot(t *testing.T, choice string) {
	x := newTrio(t, testbed.Shape{Slots: nearlyEven(10)})
	before := x.a.Slots()
	data := x.Fill(before.Minus(slot.Span(12, 5459)), 10) // both ends, whichever the plan takes
	x.a.Do("SAVE")
	rebalance := []string{"rebalance", x.c.Addr(), "--threshold", "0", "--engine", "classic", "--yes", "--rescue-dir", t.TempDir()}
	ctl(t, rebalance...).exits(0)
	moved, owned := before.Minus(x.a.Slots()), x.b.Slots()

	// Clients delete the last key of each slot that moved, and rewrite the one before it.
	var deleted, rewritten []any
	for i, d := range data {
		if moved.Has(slot.ForKey(d.Key(0))) {
			deleted, rewritten, data[i].Count = append(deleted, d.Key(9)), append(rewritten, d.Key(8)), 8
			x.b.Do("DEL", d.Key(9))
			x.b.Do("SET", d.Key(8), "newer")
		}
	}
	equal(t, "keys have moved", len(deleted) > 0, true)
	x.a.Kill()
	x.a.Start()
	x.Settle()
	requireOwnersKeys := func(revived bool) {
		t.Helper()
		equal(t, "the target's slots", x.b.Slots().String(), owned.String())
		for i := range deleted {
			equal(t, fmt.Sprint(deleted[i], " is back"), x.b.Do("EXISTS", deleted[i]) == "1", revived)
			equal(t, "a rewritten key", x.b.Do("GET", rewritten[i]), "newer")
		}
	}

	keepsStrays := !x.a.Build.AtLeast(8, 0) // newer servers drop them as they load
	if equal(t, "the source has reopened the slots", !x.a.View().Me().Marked().Empty(), keepsStrays); keepsStrays {
		x.refuses("--stray-keys", x.fix()...)
		x.refuses("--stray-keys", rebalance...)
	} else {
		ctl(t, x.fix()...).exits(0)
	}
	requireOwnersKeys(false)

	doc := ctl(t, x.fix("--stray-keys", choice, "--json")...).exits(0).json()
	requireOwnersKeys(keepsStrays && choice == "keep")
	x.RequireIntact(data...)
	if keepsStrays && choice == "discard" {
		equal(t, "rescue files", len(doc.Rescued), 1)
		saved, err := os.ReadFile(doc.Rescued[0].File)
		must(t, err)
		for _, key := range deleted {
			equal(t, fmt.Sprint(key, " is saved"), strings.Contains(string(saved), fmt.Sprint(key)), true)
		}
	}
}

func TestANodeWithStrayKeysIsNotEmptied(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withoutReplicas())
	data := x.Fill(slot.Of(1, 200), 5)
	strand(x.a, x.b, 1, 2)
	x.refuses("clients cannot reach", "del-node", x.Addr(), x.b.Addr(), "--drain", "--yes")
	x.refuses("clients cannot reach", x.reshard(x.c, "200-399")...)
	ctl(t, x.fix()...).exits(0)
	ctl(t, x.reshard(x.c, "200-399")...).exits(0)
	x.RequireIntact(data...)
}
