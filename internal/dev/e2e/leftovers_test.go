package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestCopiesLeftOnTheSourceAreNotSentAgain(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data, target, deleted := x.Fill(slot.Span(0, 1), 10), x.b.ID(), testbed.Tag(0)+"deleted"
	// This is how a source's replica is left if it takes over just after an atomic handover.
	doc := once(1, func(r request) bool { return len(r.keys()) > 0 && slot.ForKey(r.keys()[0]) == 1 }, func() {
		x.a.Pipe([][]any{{"CLUSTER", "SETSLOT", 0, "IMPORTING", target}, {"ASKING"}, {"SET", deleted, "stale"}, {"CLUSTER", "SETSLOT", 0, "STABLE"}})
	}).run(t, x.reshard(x.b, "0-1", "--engine", "classic", "--limit-keys", "40", "--json")...).exits(0).json()
	equal(t, "the deleted key exists", x.b.Do("EXISTS", deleted), "0")
	equal(t, "rescue files", len(doc.Rescued), 1)
	x.RequireIntact(data...)
}

// leaveCopies moves slot 1 from a to b atomically, and then replaces a with a replica that never
// heard of that. It returns the replica.
func leaveCopies(x trio) *testbed.Server {
	replica := x.ReplicaOf(x.a)
	x.Quiesce(x.a, replica)
	replica.Do("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
	replica.Do("CLIENT", "KILL", "TYPE", "master")
	x.a.Do("CLIENT", "UNPAUSE")
	if x.a.Build.IsValkey {
		x.a.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 1, 1, "NODE", x.b.ID())
	} else {
		x.b.Do("CLUSTER", "MIGRATION", "IMPORT", 1, 1)
	}
	target := topology.NodeID(x.b.ID())
	testbed.Until(x.t, "the replica knows the new owner", func() bool { return replica.View().SlotsOf(target).Has(1) })
	x.a.Kill()
	testbed.Until(x.t, "the replica is elected", replica.IsPrimary)
	x.Settle()
	return replica
}

func testCopiesLeftByAnEarlierJob(t *testing.T) {
	for name, command := range map[string]func(trio) []string{
		"fix":     func(x trio) []string { return x.fix("--json") },
		"a rerun": func(x trio) []string { return x.reshard(x.b, "1", "--json") },
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			d := x.Fill(slot.Of(1), 5)[0]
			nonOwner := leaveCopies(x)
			hasCopies := nonOwner.Do("DBSIZE") != "0"
			equal(t, "the server has kept the copies", hasCopies, !nonOwner.Build.IsValkey)
			x.b.Do("DEL", d.Key(0))
			if hasCopies {
				ctl(t, append(command(x), "--rescue-dir", filepath.Join(t.TempDir(), "missing"))...).exits(1, "--rescue-dir")
			}
			exit := map[string]int{"fix": 1}[name] // the old primary is still down
			doc := ctl(t, command(x)...).exits(exit).json()
			x.RequireWhole()
			equal(t, "the keys that exist", fmt.Sprint(x.Readable(d)), "[1 2 3 4]")
			equal(t, "they were saved", len(doc.Rescued) > 0, hasCopies)
		})
	}
	parallel(t, "keys that then move there are not taken for copies", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		data := x.Fill(slot.Of(1), 50)
		nonOwner := leaveCopies(x)
		x.Rejoin(x.a, nonOwner)
		x.Settle()
		once(3, request.moves, func() { x.FailOver(x.ReplicaOf(x.b)) }).run(t, x.reshard(nonOwner, "1", "--engine", "classic", "--pipeline", "10")...).exits(0)
		x.Settle()
		x.RequireIntact(data...)
	})
	parallel(t, "keys stranded there later are left to the operator", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		data := x.Fill(slot.Of(1), 5)
		ctl(t, x.reshard(x.b, "1")...).exits(0, "Engine: atomic")
		successor := x.ReplicaOf(x.a)
		x.FailOver(successor)
		x.Settle()
		strand(x.b, successor, 1, 3)
		if simulated := readOnly(t).run(t, x.fix("--simulate")...); successor.Build.IsValkey {
			simulated.exits(4, "--stray-keys")
		} else {
			simulated.exits(1, "without --simulate")
		}
		ctl(t, x.fix()...).exits(4, "--stray-keys")
		equal(t, "the keys on their owner", x.b.Do("DBSIZE"), "2")
		ctl(t, x.fix("--stray-keys", "keep")...).exits(0)
		x.RequireIntact(data...)
	})
}
