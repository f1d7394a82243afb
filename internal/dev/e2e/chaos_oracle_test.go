package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// judgeStrictly is for faults that lose nothing by themselves: ctl rides them out unless it is
// killed, a rerun finishes the move, and every acknowledged write stands.
func (r *chaosRun) judgeStrictly(first outcome, writer *testbed.Writer) {
	unproven := r.onTarget && (!r.victim.Running() || r.replica.IsPrimary()) && first.isUnproven()
	// A job can end just as its source fails over. ctl says so, unless it has been killed.
	outdated := r.engine == "atomic" && r.fault.name == "failover" && !r.onTarget &&
		(r.killAt > 0 || (first.code == 1 && strings.Contains(first.stderr, "the source failed over just as")))
	if r.killAt == 0 && !unproven && !outdated {
		first.exits(0)
	}
	equal(r.t, "a shard has split", r.restoreRoles(), false)
	// A target's successor has the unfinished copy of a big key, but no mark that ties it to the move.
	if r.killAt > 0 && r.onTarget && r.replica.IsPrimary() && strings.Contains(ctl(r.t, r.move()...).stderr, "that clients cannot reach") {
		r.repair()
	}
	r.finishMove()
	if !outdated {
		writer.Verify()
	}
	r.requireBigKeys(slot.Set{})
}

// judge holds ctl to its word: keys that were on a primary and its replica before the run are
// missing only if it failed and named their slots, and a refusal changed nothing.
func (r *chaosRun) judge(first outcome, before []string, writer *testbed.Writer, crashed bool) {
	writer.Stop()
	doc := first.json()
	if !slices.Contains(r.fault.exits, first.code) {
		r.breach("exit %d is none of %v", first.code, r.fault.exits)
	}
	if r.restoreRoles() {
		if r.spent = true; first.code != 1 {
			r.breach("exit %d, though a shard has split in two", first.code)
		}
		r.repair()
	}
	switch first.code {
	case 0: // before any repair, which could bring back a stale copy
		r.wantNone("slots unaccounted for after exit 0", doc.Unaccounted)
		r.wantNone("slots that lost keys after exit 0", r.Missing(r.data...))
	case 4:
		equal(r.t, "the slots after a refusal", fmt.Sprint(r.layout()), fmt.Sprint(before))
		r.RequireIntact(r.data...)
	}
	if !r.spent {
		r.repair()
		r.finishMove()
	}
	lost := r.Missing(r.data...)
	r.wantNone("slots that lost keys and were not named", lost.Minus(doc.Unaccounted))
	if !r.fault.losesWrites && !crashed && !r.breached && doc.Unaccounted.Empty() {
		writer.Verify()
	}
	if !r.spent {
		r.requireBigKeys(doc.Unaccounted)
	}
	for _, d := range r.data {
		if lost.Has(slot.ForKey(d.Key(0))) {
			r.Load(d)
		}
	}
}

// breach fails the test but lets the series go on, so that one fault's failure hides no other's.
func (r *chaosRun) breach(format string, args ...any) {
	r.t.Helper()
	r.t.Errorf("%s engine, %s: %s", r.engine, r.describe(), fmt.Sprintf(format, args...))
	r.breached = true
}

func (r *chaosRun) wantNone(what string, slots slot.Set) {
	r.t.Helper()
	if !slots.Empty() {
		r.breach("%s: %s", what, slots)
	}
}

// repair keeps stray keys when fix cannot tell, since they may be the only copies.
func (r *chaosRun) repair() {
	o := ctl(r.t, r.fix()...)
	if o.code != 0 && strings.Contains(o.stdout+o.stderr, "--stray-keys") {
		o = ctl(r.t, r.fix("--stray-keys", "keep")...)
	}
	o.exits(0)
}

func (r *chaosRun) finishMove() {
	ctl(r.t, r.move()...).exits(0)
	equal(r.t, "slots that did not arrive", r.slots.Minus(r.primaryOf(r.target).Slots()).String(), "")
}

// requireOnReplica looks at the target's replica before the fault is mended. One that has
// replaced the target, or is about to, is judged as the owner instead.
func (r *chaosRun) requireOnReplica(replica *testbed.Server) {
	if replica.IsPrimary() {
		return
	}
	// A replica hides a slot's keys until it has heard who owns it, which takes a moment.
	const looks, pause = 5, 100 * time.Millisecond
	var short slot.Set
	for range looks {
		held := map[string]bool{}
		keys, _ := replica.Try("KEYS", "*").StringSlice() // one that is loading holds none yet
		for _, key := range keys {
			held[key] = true
		}
		short = slot.Set{}
		for _, d := range r.data {
			for i := range d.Count {
				if x := slot.ForKey(d.Key(i)); r.moving.Has(x) && !held[d.Key(i)] {
					short = short.Union(slot.Of(x))
				}
			}
		}
		if short.Empty() {
			return
		}
		time.Sleep(pause)
	}
	r.wantNone("slots whose keys the target's replica lacks after exit 0", short)
}

// isUnproven reports whether ctl could not vouch for a target's successor, as when the target is
// replaced between a batch and the reading of its offset. The keys must be there all the same.
func (o outcome) isUnproven() bool {
	return o.code == 1 && strings.Contains(o.stderr, "cannot confirm that its shard has")
}
