package explorer

// An alarm is a sign for which the run exits 1, though it can finish the move. Alarms use only what
// ctl can know. In the product a client's write sets some of them off too. The model does without
// that help, since it has no values for a write to harm.

// signs is what the servers' statistics and replication offsets would show.
type signs struct {
	deletedOnSource, deletedOnTarget bool
	deletedUnmarked                  bool // on a promoted source, before ctl had marked it
	sourceWentBack                   bool // it lacks the deletions of some MIGRATE
	senderReplaced                   bool // a successor has never heard of some MIGRATE
	copyUnanswered                   bool // the source may yet run some MIGRATE
	claimFailed                      bool
}

func (w *world) alarm(measure Measures, sign bool) {
	if sign && w.takes(measure) && w.run.exit == running {
		w.run.alarmed = true
	}
}

// noteVisit follows a client's read or delete.
func (w *world) noteVisit(id ID) {
	cutOff := &w.run.cutOff
	if cutOff.keys != 0 && !cutOff.removed && id == cutOff.target {
		cutOff.visited = true
	}
}

func (w *world) countDelete(id ID) {
	w.noteVisit(id)
	seen := &w.run.signs
	seen.deletedOnTarget = id.sharesShard(Target)
	seen.deletedOnSource = id.sharesShard(Source)
	seen.deletedUnmarked = w.cluster.isUnmarkedSuccessor(id)
}

func (c *Cluster) isUnmarkedSuccessor(id ID) bool {
	return id == SourceReplica && !c.Nodes[id].Migrating
}

// noteRound raises the alarms that a snapshot can show.
func (w *world) noteRound() {
	seen, valkey := w.run.signs, w.cluster.isValkey()
	deleted := seen.deletedOnSource || seen.deletedOnTarget
	w.alarm(ReportDeleteInGap, seen.deletedUnmarked && !valkey)
	w.alarm(ReportUnmarkedValkey, seen.deletedUnmarked && valkey)
	w.alarm(ReportOldCopies, seen.sourceWentBack && seen.deletedOnTarget)
	w.alarm(ReportDeletedTwin, seen.sourceWentBack && seen.deletedOnSource)
	w.alarm(ReportReplacedSender, seen.senderReplaced && deleted)
	w.alarm(ReportUnansweredSource, seen.copyUnanswered && w.cluster.Nodes[Source].replaced)
}

// noteSuccessor follows the promotion of the target's replica.
func (w *world) noteSuccessor(before *Cluster) {
	r, target := &w.run, &before.Nodes[Target]
	// The ledger finds that the successor has not reached the offset of the last batch.
	r.inDoubt = target.Keys&^before.Nodes[TargetReplica].Keys != 0

	// An election takes longer than a round, so ctl has seen a target dead before it is replaced.
	wasImporting := before.isValkey() && !r.confirmed
	w.alarm(ReportDeadImporter, wasImporting && target.Health == Stopped)
	w.alarm(ReportFailoverAtClaim, wasImporting && target.holding && r.signs.claimFailed)
}
