package explorer

import "slices"

// Limit names a risk that no order of requests closes. It is a heading in docs/safety.md.
type Limit string

// risk is some triggers, which explain some violations in a history that has had them all.
type risk struct {
	triggers triggers
	explains []Violation
}

func causes(t triggers, violations ...Violation) risk { return risk{t, violations} }

func (r risk) covers(w *world, v Violation) bool {
	return w.triggers&r.triggers == r.triggers && slices.Contains(r.explains, v)
}

// twoOwners is what can follow when both shards take the slot for their own.
var twoOwners = []Violation{KeyLost, KeyRevived, DeleteMissed, NoLastingOwner, OwnerInDoubt}

// anyExit is the limits that hold whatever the exit code. That depends on the ledger, which the model
// does not have.
var anyExit = []limit{
	{"late-claim", causes(claimCameLate, twoOwners...)},
	{"late-claim", causes(claimCameLate, OwnerLapsed, ShardTakenBack)},
	{"target-crash", causes(keysUnreplicated, KeyLost)},
	{"target-crash", causes(claimUnreplicated, NoLastingOwner, OwnerLapsed, ShardTakenBack)},
	{"taken-back", causes(sourceLostAtClaim, twoOwners...)},
	{"unheard-claim", causes(hearingFailed, OwnerInDoubt)},
}

// reported is the limits that excuse nothing in a run that exits 0.
var reported = []limit{
	{"target-crash", causes(replicaLeftBehind, KeyLost)},
	{"restarted-importer", causes(importerReturned, KeyLost, KeyRevived, NoLastingOwner, ShardTakenBack)},
	{"forgotten-marks", causes(deletedUnmarked, DeleteMissed, KeyRevived)},
	{"late-batch", causes(deletedFromBatch, KeyRevived)},
	{"late-batch", causes(batchInherited, KeyRevived)},
	{"late-batch", causes(removalUnreplicated, KeyRevived)},
	{"late-batch", causes(sentOnWaking, KeyRevived)},
	{"stale-copies", causes(movedKeyBack|deletedMovedKey, KeyRevived)},
	{"stale-copies", causes(movedKeyBack|deletedTwin, KeyRevived)},
	{"stale-copies", causes(sentByReplaced, KeyRevived)},
}

type limit struct {
	name Limit
	risk
}

// Limits is every name that a counterexample can be given.
func Limits() (names []Limit) {
	for _, l := range slices.Concat(anyExit, reported) {
		names = append(names, l.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// excuse is why a violation does not fail an exploration. It is zero if there is no reason.
type excuse struct {
	limit Limit
	// pending says that a limit will apply if the run, which is still going on, exits 1.
	pending bool
}

func (w *world) excuse(v Violation) (e excuse) {
	if v == "" {
		return e
	}
	for _, l := range anyExit {
		if l.covers(w, v) {
			return excuse{limit: l.name}
		}
	}
	for _, l := range reported {
		switch {
		case !l.covers(w, v):
		case w.run.willFail():
			return excuse{limit: l.name}
		case w.run.exit == running:
			return excuse{pending: true}
		}
	}
	return e
}
