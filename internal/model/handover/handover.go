// Package handover decides the steps that take a window of slots from a source to a target with the
// classic engine. It is a state machine with no clock and no socket: an observation goes in, and
// requests come out. Production interprets it, and internal/dev/explorer checks it exhaustively.
//
//	state, requests := handover.Start(servers)
//	for len(requests) > 0 {
//		state, requests = state.Next(carryOut(requests))
//	}
//	return state.End()
package handover

// Servers is the kind of target, which decides how it claims the slots.
type Servers uint8

// The kinds.
const (
	// Redis holds writes during a manual failover, but not SETSLOT. So does Valkey before 8.
	Redis Servers = iota
	// Valkey is release 8, which runs SETSLOT on its replicas first, and holds it like a write.
	Valkey
	// ValkeyThatTrims runs SETSLOT on its replicas first, and a promoted replica deletes the keys of
	// slots that it neither owns nor imports.
	ValkeyThatTrims
)

// End is how a handover has ended. After any but Done, the caller reads the cluster and starts over.
type End uint8

// The ends.
const (
	// Running means that there are requests to carry out.
	Running End = iota
	// Done means that the target owns the slots or, after StartDrain, that the source is empty.
	Done
	// RequestFailed means that the interpreter has the error.
	RequestFailed
	// MarksLost means that a slot is no longer marked as it was.
	MarksLost
	// KeysStuck means that the source keeps listing keys that MIGRATE does not move.
	KeysStuck
)

const mostIdlePasses = 100

// State is a handover's progress. It is a comparable value.
type State struct {
	servers    Servers
	safeguards Safeguards
	drainOnly  bool
	step       Request // the first of those being carried out
	fed        bool    // the target feeds replicas
	outranked  bool
	idlePasses uint8
	end        End
}

// Start begins the move of a window whose keys have been listed.
func Start(servers Servers) (State, []Request) { return StartWithout(servers, 0) }

// StartWithout is Start for tests that leave safeguards out.
func StartWithout(servers Servers, omitted Safeguards) (State, []Request) {
	s := State{servers: servers, safeguards: AllSafeguards &^ omitted}
	return s.ask(s.choose(MarkTargetFirst, MarkTarget, MarkSource))
}

// StartDrain only empties the source of a window that the caller has listed and marked. The look that
// finds no keys is the last request, and is made of a node that still takes writes.
func StartDrain() (State, []Request) {
	return State{safeguards: AllSafeguards, drainOnly: true}.ask(CopyKeys)
}

// End is Running for as long as there are requests.
func (s State) End() End { return s.end }

// Requests is what the state waits for: the same as Start or Next returned with it.
func (s State) Requests() []Request {
	switch {
	case s.end != Running:
		return nil
	case s.step == ReadEnds && s.has(ReplicateKeys):
		return []Request{ReadEnds, AwaitReplicas}
	}
	return []Request{s.step}
}

// Next takes what came of the last requests. It returns no requests once the handover has ended.
func (s State) Next(o Observation) (State, []Request) {
	switch {
	case s.end != Running:
		return s, nil
	case o.Outcome == Succeeded:
		return s.advance(o)
	case s.step == AwaitSourceHearing: // the bus is in trouble, and telling the source is the better course
		return s.ask(TellSource)
	case s.step == TellSource: // a source that has lost its last slot turns into a replica, and refuses
		return s.ask(CheckSource)
	}
	return s.stop(RequestFailed)
}

func (s State) advance(o Observation) (State, []Request) {
	switch s.step {
	case MarkTarget:
		if s.has(MarkTargetFirst | CloseSource) {
			return s.ask(MarkSource)
		}
		return s.ask(CopyKeys)
	case MarkSource:
		return s.ask(s.choose(MarkTargetFirst, CopyKeys, MarkTarget))
	case CopyKeys:
		return s.ask(ReadEnds)
	case ReadEnds:
		if !o.MarksStand && s.has(CheckMarks|CloseSource) {
			return s.stop(MarksLost)
		}
		s.fed = o.TargetFeedsReplicas
		return s.ask(s.choose(ProbeBeforeListing, ProbeSource, ListKeys))
	case ProbeSource:
		if s.outranked {
			return s.ask(ClaimInTransaction)
		}
		return s.ask(ListKeys)
	case ListKeys:
		return s.afterListing(o.Keys)
	case OutrankTarget:
		s.outranked = true
		return s.ask(s.choose(ProbeBeforeClaim, ProbeSource, ClaimInTransaction))
	case Claim, ClaimBehindWrite, ClaimInTransaction:
		if !s.has(TellTargetFirst) {
			return s.stop(Done)
		}
		return s.ask(s.choose(ConfirmReplicas, ConfirmArrival, s.afterArrival()))
	case ConfirmArrival:
		return s.ask(s.afterArrival())
	case AwaitSourceHearing:
		return s.ask(TellSource)
	case TellSource:
		if !s.has(TellTargetFirst) {
			return s.ask(s.firstOfClaim())
		}
		return s.stop(Done)
	case CheckSource:
		if o.SourceFollowsTarget {
			return s.stop(Done)
		}
	}
	return s.stop(RequestFailed)
}

func (s State) afterListing(keys Listing) (State, []Request) {
	if keys == NoKeys || !s.has(ListAgain) {
		if s.drainOnly {
			return s.stop(Done)
		}
		s.idlePasses = 0
		return s.ask(s.choose(TellTargetFirst, s.firstOfClaim(), TellSource))
	}
	if keys == OtherKeys {
		s.idlePasses = 0
	}
	if s.idlePasses++; s.idlePasses >= mostIdlePasses {
		return s.stop(KeysStuck)
	}
	return s.ask(CopyKeys)
}

func (s State) firstOfClaim() Request {
	switch {
	case s.servers == Redis:
		return s.choose(QueueClaim, ClaimBehindWrite, Claim)
	case s.servers == ValkeyThatTrims && s.fed && s.has(AvoidReplicatedClaim):
		return s.choose(Outrank, OutrankTarget, ClaimInTransaction)
	}
	return Claim
}

func (s State) afterArrival() Request { return s.choose(LetSourceHear, AwaitSourceHearing, TellSource) }

func (s State) has(g Safeguards) bool { return s.safeguards&g == g }

func (s State) choose(g Safeguards, with, without Request) Request {
	if s.has(g) {
		return with
	}
	return without
}

func (s State) ask(r Request) (State, []Request) {
	s.step = r
	return s, s.Requests()
}

func (s State) stop(end End) (State, []Request) {
	s.end = end
	return s, nil
}
