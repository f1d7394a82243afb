package handover

// Request is something for the interpreter to do, for every slot of the window. Unless its comment
// names a field of Observation, it reports only an Outcome.
type Request uint8

// The requests, in the order of a move without trouble.
const (
	// MarkTarget sends SETSLOT IMPORTING to the target.
	MarkTarget Request = iota + 1
	// MarkSource sends SETSLOT MIGRATING to the source.
	MarkSource
	// CopyKeys sends MIGRATE, without REPLACE, for the keys last listed, and settles duplicates. At
	// first those are the keys listed before the start. There may be none.
	CopyKeys
	// ReadEnds reads the source and the target, and fails unless each is a primary and still the same
	// process. It sets MarksStand and TargetFeedsReplicas.
	ReadEnds
	// AwaitReplicas waits until the replicas of each end have what it had at ReadEnds. The two come
	// together, so one end's wait may overlap the other end's read.
	AwaitReplicas
	// ProbeSource sends the source a write that changes nothing: MIGRATE of a missing key.
	ProbeSource
	// ListKeys lists the source's keys in every database. It sets Keys.
	ListKeys
	// OutrankTarget returns once the target has heard of an epoch above its own, and to that end sends
	// BUMPEPOCH to a node that gives no slots away. From here to the end of ClaimInTransaction, no
	// other handover may claim.
	OutrankTarget
	// Claim sends the target SETSLOT NODE with its own id.
	Claim
	// ClaimBehindWrite is Claim, pipelined behind a write that changes nothing.
	ClaimBehindWrite
	// ClaimInTransaction sends the target one transaction: a write that changes nothing, BUMPEPOCH,
	// DELSLOTS and ADDSLOTS.
	ClaimInTransaction
	// ConfirmArrival waits until the target's replicas know that it owns the slots, and then counts
	// the keys on it and on them. It fails if some are missing.
	ConfirmArrival
	// AwaitSourceHearing waits a short while for the source to list the target as the owner.
	AwaitSourceHearing
	// TellSource sends the source SETSLOT NODE with the target's id.
	TellSource
	// CheckSource reads the source after TellSource has failed. It sets SourceFollowsTarget. If the
	// handover then gives up, the error to report is that of TellSource.
	CheckSource
)

var requestNames = [...]string{
	"start", "mark the target", "mark the source", "copy the listed keys", "read both ends",
	"await the replicas", "probe the source with a write", "list the source's keys", "outrank the target",
	"claim the slot", "claim the slot behind a write", "claim the slot in a transaction",
	"confirm the arrival", "await the source's hearing", "tell the source", "check the source",
}

func (r Request) String() string { return requestNames[r] }

// Outcome is how the requests ended. The zero value is not a success.
type Outcome uint8

// The outcomes.
const (
	// Failed is a refusal, a timeout or a lost connection. The request may have run, or may yet.
	Failed Outcome = iota
	// Succeeded means that every request was acknowledged.
	Succeeded
)

// Listing is what ListKeys found.
type Listing uint8

// The listings.
const (
	// SameKeys start with the key that the last CopyKeys started with.
	SameKeys Listing = iota
	// OtherKeys are any other keys.
	OtherKeys
	// NoKeys means that the source has none in any database.
	NoKeys
)

// Observation is what came of the requests of one step. The interpreter carries them out in order,
// and stops at the first that fails.
type Observation struct {
	Outcome Outcome
	// MarksStand says that the source owns every slot and is migrating it to the target, which is
	// importing it. After StartDrain, it is about the marks that the caller has set.
	MarksStand bool
	// TargetFeedsReplicas says that the target has a replica online, or one that must get the keys.
	TargetFeedsReplicas bool
	Keys                Listing
	// SourceFollowsTarget says that the source has become a replica of the target.
	SourceFollowsTarget bool
}
