// Package explorer checks the handover's state machine, and the repairs that follow when it fails,
// against a small model of four servers. It tries every order in which requests, replies, gossip,
// replication, clients and faults can fall.
//
// A history has a bounded number of request faults (lost, unanswered or delayed), and at most one
// fault of a primary: a crash, a freeze or a manual failover, with whatever election and return follow
// it, or another tool clearing a mark. A replica may stop or lose its link as well. Clients create
// one key and delete one.
//
// The model has no values, expiry, voters, counts of keys, or shards that lose their last slot. A run
// is never killed, and does not move a slot back after it has given up on a replica.
package explorer

import (
	"slices"

	"github.com/ctl/ctl/internal/model/handover"
)

// Options says what to explore.
type Options struct {
	Servers handover.Servers
	Scenario
	Omitted handover.Safeguards
	Without Measures
	// Only, if set, ignores the other violations.
	Only Violation
}

// Scenario is what may happen besides the fault of a primary. Each addition multiplies the states.
type Scenario struct {
	RequestFaults    int
	Creates, Deletes bool // what clients do
	// ReplicaFaults strike in the shard of the primary that may fail, and AcrossShards in either.
	ReplicaFaults, AcrossShards bool
}

// Result is what an exploration found. It stops at the first counterexample that has no excuse.
type Result struct {
	States      int
	Finished    int // states in which the move has ended well, with exit code 0
	Decisions   map[Decision]bool
	Limits      map[Limit]Counterexample
	Unexplained *Counterexample
}

type search struct {
	options Options
	visits  visits
	next    successors
	edges   [][2]int32 // of what is bound to happen
	result  Result
}

// Explore searches breadth first.
func Explore(options Options) Result {
	s := search{options: options, visits: newVisits()}
	s.next = successors{options: options, recovery: newRecovery(options.Servers, options.Without)}
	s.result = Result{Decisions: map[Decision]bool{}, Limits: map[Limit]Counterexample{}}
	for _, highest := range []ID{Source, Target} {
		for _, victim := range []ID{Source, Target} {
			w := world{
				cluster: NewCluster(options.Servers, highest),
				clients: clients{written: OldKey},
				victim:  victim,
				without: options.Without,
			}
			w.startHandover(Source, Target, options.Omitted)
			s.visits.add(&w, event{}, noParent)
		}
	}
	for i := int32(0); i < s.visits.count && s.result.Unexplained == nil; i++ {
		s.result.States++
		s.examine(i)
	}
	if s.result.Unexplained == nil && options.Only == "" {
		s.findEndless()
	}
	return s.result
}

// examine judges a state, and adds its successors unless the history ends there.
func (s *search) examine(i int32) {
	v := s.visits.at(i)
	violation := v.world.violation()
	awaitsExit := v.world.excuse(violation).pending
	if violation == "" || awaitsExit {
		if goesOn := s.expand(i); goesOn {
			return
		}
	}
	v.canEnd = true
	if violation == "" {
		violation = v.world.finalViolation()
	}
	s.record(i, violation)
}

// expand adds a state's successors, and reports whether any of them is bound to happen.
func (s *search) expand(i int32) bool {
	edges := len(s.edges)
	s.next.from = s.visits.at(i).world
	s.next.visit = func(e event, to *world) {
		to.simplify()
		j := s.visits.add(to, e, i)
		if e.kind.isBoundToHappen() {
			s.edges = append(s.edges, [2]int32{i, j})
		}
		if e.kind == decided {
			s.result.Decisions[e.decision] = true
		}
	}
	s.next.all()
	return len(s.edges) > edges
}

func (s *search) record(i int32, violation Violation) {
	w := &s.visits.at(i).world
	if violation == "" {
		if w.run.exit == succeeded {
			s.result.Finished++
		}
		return
	}
	if s.options.Only != "" && violation != s.options.Only {
		return
	}
	e := w.excuse(violation)
	_, hasExample := s.result.Limits[e.limit]
	switch {
	case hasExample:
	case e.pending: // the run is stuck, and exits 1 when its patience ends
	case e.limit != "":
		s.result.Limits[e.limit] = s.counterexample(i, violation)
	default:
		s.result.Unexplained = new(s.counterexample(i, violation))
	}
}

// findEndless looks for a state that only leads in circles, where no final check would ever be made.
func (s *search) findEndless() {
	for changed := true; changed; {
		changed = false
		for _, edge := range slices.Backward(s.edges) {
			from, to := s.visits.at(edge[0]), s.visits.at(edge[1])
			if to.canEnd && !from.canEnd {
				from.canEnd, changed = true, true
			}
		}
	}
	for i := range s.visits.count {
		if !s.visits.at(i).canEnd {
			s.result.Unexplained = new(s.counterexample(i, NeverFinishes))
			return
		}
	}
}

func (s *search) counterexample(i int32, violation Violation) Counterexample {
	return Counterexample{
		Violation: violation,
		Steps:     trace(&s.visits, i),
		Reported:  s.visits.at(i).world.run.willFail(),
	}
}
