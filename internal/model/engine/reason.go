package engine

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Cause is the kind of a Reason.
type Cause int

// The causes. All but None and Offered rule out the atomic engine.
const (
	None Cause = iota
	Offered
	ClassicAsked
	JobsDenied
	SourceLacksAtomic
	TargetLacksAtomic
	NoRoomToFork
	NoPrimaryAuth
	PrimaryUserDenied
	TargetNeedsReplicas
	TargetMustEvict
	CommandsRefused
	SlotOverRateLimit
)

// Reason is why a move has its engine. The zero value is no reason.
type Reason struct {
	Cause   Cause
	Server  topology.Server // for SourceLacksAtomic and TargetLacksAtomic
	Slot    slot.Slot       // for SlotOverRateLimit
	Refusal error           // for CommandsRefused
}

var fixedTexts = map[Cause]string{
	Offered:             "both ends offer it",
	ClassicAsked:        "--engine classic",
	JobsDenied:          "this user may not run atomic migrations",
	NoRoomToFork:        "the source has too little memory left to fork",
	TargetMustEvict:     "the target may have to evict, which Valkey cannot do during an atomic migration",
	NoPrimaryAuth:       "the source has no primaryauth to log in to the target with",
	PrimaryUserDenied:   "the source's primaryuser lacks +cluster|syncslots +@write +select ~* on the target",
	TargetNeedsReplicas: "the target has min-replicas-to-write, and would drop keys during an atomic migration if a replica fell behind",
}

func (r Reason) String() string {
	switch r.Cause {
	case SourceLacksAtomic:
		return r.Server.String() + " has no atomic migration"
	case TargetLacksAtomic:
		return "the target, " + r.Server.String() + ", does not support the source's kind of atomic migration"
	case CommandsRefused:
		return r.Refusal.Error()
	case SlotOverRateLimit:
		return fmt.Sprintf("slot %d holds more than the rate limit allows in a second", r.Slot)
	default:
		return fixedTexts[r.Cause]
	}
}

// MarshalText writes the same words as String.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// IsNone reports whether nothing has decided the engine yet.
func (r Reason) IsNone() bool { return r.Cause == None }

// WhyNotAtomic is no reason if nothing in a snapshot keeps the two ends from the atomic engine.
func WhyNotAtomic(asked Kind, from, to *topology.Node) Reason {
	const mostRSSPercent = 60 // a fork under heavy writes can copy much of the heap
	switch {
	case asked == Classic:
		return Reason{Cause: ClassicAsked}
	case !from.Allowed(topology.CheckJobs) || !to.Allowed(topology.CheckJobs):
		return Reason{Cause: JobsDenied}
	case from.Dialect == topology.NoAtomic:
		return Reason{Cause: SourceLacksAtomic, Server: from.Server}
	case to.Dialect != from.Dialect:
		return Reason{Cause: TargetLacksAtomic, Server: to.Server}
	case from.Memory.System > 0 && from.Memory.RSS*100 > from.Memory.System*mostRSSPercent:
		return Reason{Cause: NoRoomToFork}
	case asked == Auto && to.Dialect == topology.RedisAtomic && to.Replication.NeedsReplicas:
		return Reason{Cause: TargetNeedsReplicas}
	}
	return Reason{}
}
