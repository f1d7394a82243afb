package explorer

import "github.com/ctl/ctl/internal/model/handover"

// triggers is the set of unlucky moments that a history has had. None depends on which safeguards
// ctl has, so leaving one out is not excused.
type triggers uint32

const (
	keysUnreplicated  triggers = 1 << iota // the target failed with the only copy of a key
	claimUnreplicated                      // it failed while its claim was on the way to its replica
	replicaLeftBehind                      // it failed as the owner, with keys that a lost replica lacks
	sourceLostAtClaim                      // the source failed within moments of the claim
	importerReturned                       // a replaced target took the slot on the strength of its mark
	claimCameLate
	markCameLate
	hearingFailed
	sentByReplaced // a primary that had not heard of its successor ran a MIGRATE
	sentOnWaking   // and ctl had given up on that MIGRATE

	movedKeyBack        // the owner came back with a key that it had sent away
	deletedMovedKey     // on the target
	deletedTwin         // on the source, while the target had the key
	deletedUnmarked     // likewise, on a promoted source that had no mark
	deletedFromBatch    // on the source, while a MIGRATE that timed out had left the key on the target
	batchInherited      // the target's successor had such a key, before ctl had cleaned up
	removalUnreplicated // or after that

	adopted // no excuse, but a fact for the final check
)

// noteOutage follows a primary's crash or freeze, or the start of its manual failover.
func (w *world) noteOutage(id ID) {
	c, request := &w.cluster, w.ctl.request
	if id == Source {
		// A broadcast takes milliseconds. Without one, the replica can stay ignorant for seconds.
		claiming := request == handover.ListKeys || isClaim(request) || request == handover.ConfirmArrival
		if c.Nodes[SourceReplica].Owner == Source && (claiming || c.broadcast[SourceReplica]) {
			w.triggers |= sourceLostAtClaim
		}
		return
	}
	onlyCopies := c.Nodes[Target].Keys &^ c.Nodes[TargetReplica].Keys
	switch {
	case onlyCopies == 0:
	case !c.owns(Target):
		w.triggers |= keysUnreplicated
	case w.run.gaveUpOnReplica:
		w.triggers |= replicaLeftBehind
	}
	// A replica of Valkey 8 names its primary as the owner before it has heard the new epoch, so there
	// ctl's wait for it does not close the window.
	waitFailed := c.servers == handover.Valkey || w.run.gaveUpOnReplica
	if c.broadcast[TargetReplica] && (!w.ctl.done || waitFailed) {
		w.triggers |= claimUnreplicated
	}
}

// notePromotion follows an election.
func (w *world) notePromotion(id ID, before *Cluster) {
	if id == SourceReplica {
		w.noteOldCopies(id)
		return
	}
	w.noteSuccessor(before)
	switch {
	case before.Nodes[id].Keys&w.doubled == 0:
	case w.run.cutOff.keys != 0 && !w.run.cutOff.removed:
		w.triggers |= batchInherited
	default:
		w.triggers |= removalUnreplicated
	}
}

// noteOldCopies follows a source's return with older data.
func (w *world) noteOldCopies(id ID) {
	if w.cluster.owns(id) && w.cluster.Nodes[id].Keys&w.moved != 0 {
		w.triggers |= movedKeyBack
		w.run.signs.sourceWentBack = true
	}
}

// noteDelete follows a client's delete that a node has acknowledged.
func (w *world) noteDelete(id ID, key Keys) {
	w.countDelete(id)
	onTarget := w.cluster.Nodes[Target].Keys&key != 0
	switch {
	case id.sharesShard(Target):
		if w.moved&key != 0 {
			w.triggers |= deletedMovedKey
		}
	case w.run.cutOff.keys&key != 0:
		w.triggers |= deletedFromBatch
	case !onTarget:
	case !w.cluster.isUnmarkedSuccessor(id):
		w.triggers |= deletedTwin
	default:
		w.triggers |= deletedUnmarked
	}
}

// noteGossip catches a replaced Valkey target that takes the slot on the strength of its old mark.
func (w *world) noteGossip(before *Cluster) {
	if before.Nodes[Target].replaced && !before.owns(Target) && w.cluster.owns(Target) {
		w.triggers |= importerReturned
	}
}

// noteRun follows a command that was accepted. A primary that is back after being replaced has no
// way to know it until it hears so, and neither has ctl.
func (w *world) noteRun(m Command, before *Cluster, late bool) {
	w.moved |= m.Keys & before.Nodes[m.Source].Keys
	w.doubled &^= w.moved
	switch {
	case m.Keys == 0:
	case late && w.cluster.Nodes[m.Source].replaced:
		w.triggers |= sentOnWaking
	default:
		w.noteSender(m.Source)
	}
	unaware := func(id ID) bool { return w.cluster.Nodes[id].replaced && !w.cluster.Nodes[id].holding }
	switch {
	case m.isClaim() && (unaware(m.Target) || late && w.nodeFault):
		w.triggers |= claimCameLate
	case m.Keys != 0 && unaware(m.Target):
		w.triggers |= keysUnreplicated
	case m.Request == handover.ProbeSource && !late && unaware(m.Source):
		w.triggers |= sourceLostAtClaim
	case m.Request == handover.MarkSource && late:
		w.triggers |= markCameLate
	}
}

// noteSender follows a MIGRATE. The keys of a primary that has been replaced are out of date.
func (w *world) noteSender(id ID) {
	if w.cluster.Nodes[id].replaced {
		w.triggers |= sentByReplaced
		w.run.signs.senderReplaced = true
	}
}

func (w *world) noteFailure(r handover.Request) {
	if w.late.Keys != 0 && w.late.Source == Source {
		w.run.signs.copyUnanswered = true
	}
	if isClaim(r) && w.cluster.isValkey() {
		w.run.signs.claimFailed = true
	}
	if r == handover.AwaitSourceHearing && w.cluster.earlierBroadcast {
		w.triggers |= hearingFailed
	}
}
