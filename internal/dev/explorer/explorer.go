// Package explorer checks the handover's state machine against a small model of four servers, in
// every order in which requests, replies, gossip, replication, a client's write and faults can fall.
//
// A history has a bounded number of request faults (lost, unanswered or delayed), and at most one
// node fault: a crash, a freeze or a manual failover of either end, with whatever election and
// return follow it, or another tool clearing a mark. The model has no values, deletions by clients,
// voters, or shards that lose their last slot.
package explorer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/handover"
)

// Options says what to explore.
type Options struct {
	Servers       handover.Servers
	Omitted       handover.Safeguards
	RequestFaults int
	// Only, if set, ignores the other violations.
	Only Violation
}

// Counterexample is a shortest history that breaks an invariant.
type Counterexample struct {
	Violation Violation
	Steps     []string
}

func (c Counterexample) String() string {
	var text strings.Builder
	for i, step := range c.Steps {
		fmt.Fprintf(&text, "%2d. %s\n", i+1, step)
	}
	return text.String() + "So " + string(c.Violation) + "."
}

// Result is what an exploration found. It stops at the first counterexample that no limit explains.
type Result struct {
	States      int
	Finished    int // states in which the move has ended well
	Limits      map[Limit]Counterexample
	Unexplained *Counterexample
}

type visit struct {
	world  world
	event  event
	parent int32 // -1 at the start
	// canEnd says that what is bound to happen can lead to a final state, or to a violation.
	canEnd bool
}

type search struct {
	options Options
	visits  []visit
	index   map[world]int32
	edges   [][2]int32 // of what is bound to happen
}

// Explore searches breadth first.
func Explore(options Options) Result {
	s := search{options: options, index: map[world]int32{}}
	for _, highest := range []ID{Source, Target} {
		for _, victim := range []ID{Source, Target} {
			w := world{cluster: NewCluster(options.Servers, highest), written: OldKey, victim: victim}
			w.start(options.Omitted)
			s.add(visit{world: w, parent: -1})
		}
	}
	result := Result{Limits: map[Limit]Counterexample{}}
	for i := int32(0); int(i) < len(s.visits); i++ {
		result.States++
		violation, ended := s.expand(i)
		s.visits[i].canEnd = ended
		limit := s.visits[i].world.triggers.explain(violation)
		switch _, known := result.Limits[limit]; {
		case !ended:
		case violation == "":
			result.Finished++
		case options.Only != "" && violation != options.Only:
		case limit == "":
			result.Unexplained = &Counterexample{violation, trace(s.visits, i)}
			return result
		case !known:
			result.Limits[limit] = Counterexample{violation, trace(s.visits, i)}
		}
	}
	if i := s.firstEndless(); i >= 0 && options.Only == "" {
		result.Unexplained = &Counterexample{NeverFinishes, trace(s.visits, i)}
	}
	return result
}

// add returns the index of the world, or of the same one with more faults to come, which covers it.
func (s *search) add(v visit) int32 {
	key := v.world
	key.requestFaults = 0
	if i, known := s.index[key]; known && s.visits[i].world.requestFaults <= v.world.requestFaults {
		return i
	}
	i := int32(len(s.visits))
	s.index[key], s.visits = i, append(s.visits, v)
	return i
}

// expand adds a state's successors, and reports whether a history can end there.
func (s *search) expand(i int32) (_ Violation, ended bool) {
	w := s.visits[i].world
	if violation := w.violation(); violation != "" {
		return violation, true
	}
	edges := len(s.edges)
	next := successors{options: s.options, from: w, visit: func(e event, to world) {
		to.simplify()
		if j := s.add(visit{world: to, event: e, parent: i}); e.kind.isBoundToHappen() {
			s.edges = append(s.edges, [2]int32{i, j})
		}
	}}
	if next.all(); len(s.edges) > edges {
		return "", false
	}
	return w.finalViolation(), true
}

// firstEndless finds a state that only leads in circles, where no final check would ever be made.
func (s *search) firstEndless() int32 {
	for changed := true; changed; {
		changed = false
		for _, edge := range slices.Backward(s.edges) {
			if from := &s.visits[edge[0]]; !from.canEnd && s.visits[edge[1]].canEnd {
				from.canEnd, changed = true, true
			}
		}
	}
	return int32(slices.IndexFunc(s.visits, func(v visit) bool { return !v.canEnd }))
}

func trace(visits []visit, last int32) (steps []string) {
	v := visits[last]
	for ; v.parent >= 0; v = visits[v.parent] {
		steps = append(steps, v.event.String()+effects(&visits[v.parent].world.cluster, &v.world.cluster))
	}
	highest := Source
	if epochs := v.world.cluster.Nodes[Source].epochs; epochs[Target] > epochs[Source] {
		highest = Target
	}
	steps = append(steps, fmt.Sprintf("the source has key a, which ctl has listed, and %s has the highest epoch", highest))
	slices.Reverse(steps)
	return steps
}

func effects(before, after *Cluster) string {
	var changes []string
	for _, id := range IDs {
		was, now := before.Nodes[id], after.Nodes[id]
		note := func(changed bool, what string) {
			if changed {
				changes = append(changes, id.String()+" "+what)
			}
		}
		note(was.Owner != now.Owner && now.Owner == id, "takes the slot")
		note(was.Owner != now.Owner && now.Owner != id, "gives the slot to "+now.Owner.String())
		note(!was.unclaimed && now.unclaimed, "takes the slot for unclaimed")
		note(was.epochs[id] != now.epochs[id], fmt.Sprintf("raises its epoch to %d", now.epochs[id]))
		note(was.Owner != id && now.Owner == id && after.broadcast != before.broadcast && after.broadcast[id.Peer()], "broadcasts its claim")
		note(id == Source && before.earlierBroadcast && !after.earlierBroadcast && now.Health == Up && after.leads(Target), "reads an earlier broadcast, without the slot")
		note(was.Primary && !now.Primary, "becomes a replica")
		note(now.Keys&^was.Keys != 0, "gets "+(now.Keys&^was.Keys).String())
		note(was.Keys&^now.Keys != 0, "deletes "+(was.Keys&^now.Keys).String())
	}
	if len(changes) == 0 {
		return ""
	}
	return " (" + strings.Join(changes, "; ") + ")"
}
