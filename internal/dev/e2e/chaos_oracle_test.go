package e2e

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// judge holds ctl to its word, both ways. Damage beyond what the fault alone does must lie in slots
// that a failing run has named, and a run may fail only if something was wrong.
func (r *chaosRun) judge(first outcome, before []string) {
	deadImporter := r.onTarget && r.engine == "classic" && r.victim.Build.IsValkey && !r.victim.Running()
	split := r.restoreRoles()
	killed := r.killAt > 0
	var named slot.Set
	if !killed {
		named = first.json().Unaccounted
	}
	switch {
	case split && (r.fault.harmless || first.code != 1):
		r.breach("exit %d, and a shard has split in two", first.code)
	case first.code == 0: // before any repair, which could bring back a stale copy
		r.wantNone("slots unaccounted for after exit 0", named)
		r.wantNone("slots that lost keys after exit 0", r.lostBeyondTheFault(first))
	case first.code == 4:
		equal(r.t, "a refusal has a reason", r.mayRefuse, true)
		equal(r.t, "the slots after a refusal", fmt.Sprint(r.layout()), fmt.Sprint(before))
		r.RequireIntact(r.data...)
	}
	outdated := !r.onTarget && wasElectedBeforeAClaim(r.replica, r.primaryOf(r.target))
	markedAtFirst := r.gap.end()

	r.spent = r.spent || split
	r.again = r.recoverFrom(first, split)
	r.app.Stop()
	for _, o := range r.again {
		named = named.Union(o.json().Unaccounted)
		if o.code != 0 && (!o.says(saysUnmarked) || r.gap.writes(r.app) == 0) && r.fault.harmless {
			r.breach("a false alarm from %s", o)
		}
	}

	lost := r.Missing(r.data...)
	didHarm := !r.fault.harmless && (!lost.Empty() || len(r.app.Damage()) > 0 || split)
	if first.code == 1 && !killed && !didHarm && !r.mayStop && !r.isJustified(first, outdated, deadImporter) {
		r.breach("a false alarm")
	}

	if !r.losingSince.IsZero() {
		r.app.ForgetWrites(r.victim, r.losingSince, time.Now())
	}
	// A run that is killed cannot report what only it has seen.
	if killed && outdated && r.engine == "atomic" {
		r.app.ForgetWrites(r.replica, time.Time{}, r.firstEnded)
	} else if killed {
		r.app.ForgetWrites(r.replica, time.Time{}, markedAtFirst)
	}
	r.wantNone("slots that lost keys and were not named", r.lostBeyondTheFault(first).Minus(named))
	for _, d := range r.app.Damage() {
		if !named.Has(d.Slot) {
			r.breach("damage that was not named: %s", d)
		}
	}
	if !r.spent {
		r.requireBigKeys(named)
	}
	for _, d := range r.data {
		if lost.Has(slot.ForKey(d.Key(0))) {
			r.Load(d)
		}
	}
}

// isJustified knows the risks that only the servers could remove, and that ctl must report even if no harm came of them.
func (r *chaosRun) isJustified(o outcome, outdated, deadImporter bool) bool {
	switch {
	case o.says(saysUnmarked):
		return r.gap.writes(r.app) > 0
	case o.says(saysOutdated):
		return outdated && r.app.WritesSentTo(r.replica, time.Time{}, r.firstEnded) > 0
	case o.says(saysResurfaced): // a source and its heir have gone separate ways
		return !r.fault.harmless && !r.onTarget && r.app.WritesSentTo(r.replica, time.Time{}, r.firstEnded) > 0
	case o.says("restarted or was replaced with older data"): // on a cache, the application cannot tell that from eviction
		return !r.losingSince.IsZero() && r.app.WritesSentTo(r.victim, r.losingSince, r.firstEnded) > 0
	case o.says("cannot confirm") && o.says("fewer than were sent"):
		// Of a batch that the target took as it failed, a deleted key looks just like a lost one.
		inFlight := slot.Of(slices.Collect(maps.Values(r.lastBatch))...)
		return !r.fault.harmless && r.onTarget && o.json().Unaccounted.Minus(inFlight).Empty()
	case o.says(saysDeadImporter):
		return deadImporter
	}
	return false
}

// lostBeyondTheFault leaves out the keys that a source had not saved, if ctl has told of its restart.
func (r *chaosRun) lostBeyondTheFault(first outcome) slot.Set {
	if r.unsaved == 0 || r.onTarget || !first.says("has restarted") {
		return r.Missing(r.data...)
	}
	return r.Missing(r.data[:r.unsaved]...).Union(r.Missing(r.data[r.unsaved:]...).Minus(r.victimsSlots))
}

// recoverFrom does what an operator would, until the move is finished. It returns the runs that it took.
func (r *chaosRun) recoverFrom(first outcome, split bool) (runs []outcome) {
	// A successor can have keys, but no mark that ties them to the move. They may be the only copies,
	// unless the first run has accounted for every key, and finished or moved its slots back.
	strays := "keep"
	if r.killAt == 0 && (first.code == 0 || r.mayStop) && first.json().Unaccounted.Empty() {
		strays = "discard"
	}
	run := func(args []string) outcome {
		o := watching(r.gap.watch).run(r.t, append(args, "--json")...)
		if o.code == 4 && (o.says("--stray-keys") || o.says("that clients cannot reach")) {
			o = watching(r.gap.watch).run(r.t, r.fix("--stray-keys", strays, "--json")...)
		}
		runs = append(runs, o)
		return o
	}
	if split || !r.fault.harmless {
		run(r.fix())
	}
	if r.spent {
		return runs
	}
	const mostRuns = 3
	for range mostRuns {
		if o := run(r.move()); o.code == 0 && o.args[0] == "reshard" {
			break
		}
	}
	runs[len(runs)-1].exits(0)
	equal(r.t, "slots that did not arrive", r.slots.Minus(r.primaryOf(r.target).Slots()).String(), "")
	return runs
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

// requireOnReplica looks at the target's replica before the fault is mended. One that has
// replaced the target, or is about to, is judged as the owner instead.
func (r *chaosRun) requireOnReplica(replica *testbed.Server) {
	if replica.IsPrimary() {
		return
	}
	// A replica hides a slot's keys until it has heard who owns it, which takes a moment.
	const looks, pause = 5, 100 * time.Millisecond
	data := r.data
	if r.unsaved > 0 && !r.onTarget { // the source may have lost the others before they could move
		data = data[:r.unsaved]
	}
	var short slot.Set
	for range looks {
		held := map[string]bool{}
		keys, _ := replica.Try("KEYS", "*").StringSlice() // one that is loading holds none yet
		for _, key := range keys {
			held[key] = true
		}
		short = slot.Set{}
		for _, d := range data {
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
