package handover

// Safeguards is a set of the steps that are there only for safety. Tests leave them out, to show
// what each one prevents.
type Safeguards uint16

// The safeguards.
const (
	// MarkTargetFirst has the target accept clients before the source sends it any.
	MarkTargetFirst Safeguards = 1 << iota
	// CloseSource marks the source, which from then on creates no key and so can be emptied.
	CloseSource
	// CheckMarks makes sure that the ends and their marks are still the same after the keys have moved.
	CheckMarks
	// ReplicateKeys lets a failover find the keys where they now are.
	ReplicateKeys
	// ProbeBeforeListing waits out a manual failover of the source, which holds writes but answers
	// reads. What it says then is about to stop being true.
	ProbeBeforeListing
	// ListAgain looks for keys until there are none, since a source deletes what it has in a slot
	// that it loses.
	ListAgain
	// QueueClaim lets a manual failover of a Redis target hold the claim. The old primary would keep
	// the slots, or win its whole shard back with its new epoch.
	QueueClaim
	// AvoidReplicatedClaim never sends SETSLOT where it reaches the replicas first. Should the target
	// die before running it too, a replica would give the slots back, and on promotion delete their keys.
	AvoidReplicatedClaim
	// Outrank makes the transaction raise the target's epoch, without which it is not broadcast.
	Outrank
	// ProbeBeforeClaim repeats the probe, since outranking takes time.
	ProbeBeforeClaim
	// TellTargetFirst keeps the source from sending clients to a target that sends them back.
	TellTargetFirst
	// ConfirmReplicas keeps the source's mark until the target's replicas know of the claim. One
	// promoted without that knowledge would leave the slots with no owner.
	ConfirmReplicas
	// LetSourceHear lets the target's broadcasts reach the source before it is told. Redis 7.2 and 7.4
	// send one for each slot; a source that reads them afterwards takes the last slot for unclaimed, and
	// later gives it to any stale claimant.
	LetSourceHear

	// AllSafeguards is what every real move has.
	AllSafeguards Safeguards = 1<<iota - 1
)
