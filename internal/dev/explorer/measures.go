package explorer

// Measures is a set of the things that a run does for safety outside the handover's state machine.
// The model only imitates them. Tests leave them out, to show what each one prevents.
type Measures uint16

// The measures. One that reports makes the run exit 1.
const (
	// ReportDeleteInGap reports a delete on a promoted Redis source that ctl has not yet marked.
	ReportDeleteInGap Measures = 1 << iota
	// RemoveCutOffCopies removes from the target what a MIGRATE that timed out has left there.
	RemoveCutOffCopies
	// ReportCutOffBatch reports a client who reached the target before that removal, or a target that
	// was replaced before it.
	ReportCutOffBatch
	// ReportOldCopies reports a source that has moved keys again, if clients have deleted on the target.
	ReportOldCopies
	// ReportDeadImporter reports a Valkey target that dies with the slot open.
	ReportDeadImporter

	// ReportDeletedTwin is ReportOldCopies for a delete on the source. That removes only the old copy,
	// and the client is then redirected to the other.
	ReportDeletedTwin
	// ReportReplacedSender reports keys that were sent by a primary which had been replaced, and had
	// not heard so. Its successor has its own copies, which clients may delete.
	ReportReplacedSender
	// ReportUnansweredSource reports a source that is replaced while it owes the reply to a MIGRATE. If
	// it is only frozen, it sends those keys when it wakes, which may be after the run.
	ReportUnansweredSource
	// ReportUnmarkedValkey is ReportDeleteInGap for a Valkey replica that had no link when the slot opened.
	ReportUnmarkedValkey
	// ReplicateRemoval waits for the target's replica after RemoveCutOffCopies, and reports a failure.
	ReplicateRemoval
	// ReportFailoverAtClaim reports a planned failover of a Valkey target after a claim that got no
	// answer. The claim may have run only on the replica, which leaves the old primary importing.
	ReportFailoverAtClaim
	// AgreeBeforeUnmarking keeps the mark of a Valkey target's replica until it has heard the claim.
	// Promoted with neither, it deletes the keys.
	AgreeBeforeUnmarking
	// GatherOnlyToSuccessors sends no strays to a primary that has been replaced.
	GatherOnlyToSuccessors
	// ExpectLostReplica claims as if a replica that ctl has given up on were online, as it may return.
	ExpectLostReplica

	// AllMeasures is what the product does.
	AllMeasures Measures = 1<<iota - 1
)

func (w *world) takes(m Measures) bool { return w.without&m == 0 }
