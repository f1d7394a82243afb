package explorer

import (
	"fmt"
	"slices"
	"strings"
)

// Counterexample is a shortest history that breaks an invariant.
type Counterexample struct {
	Violation Violation
	Steps     []string
	// Reported says that the run has exited 1, or is bound to.
	Reported bool
}

func (c Counterexample) String() string {
	var text strings.Builder
	for i, step := range c.Steps {
		fmt.Fprintf(&text, "%2d. %s\n", i+1, step)
	}
	if c.Reported {
		return text.String() + "So " + string(c.Violation) + ", and ctl exits 1."
	}
	return text.String() + "So " + string(c.Violation) + "."
}

func trace(visits *visits, last int32) (steps []string) {
	v := visits.at(last)
	for ; v.parent != noParent; v = visits.at(v.parent) {
		steps = append(steps, v.event.String()+effects(&visits.at(v.parent).world.cluster, &v.world.cluster))
	}
	highest := Source
	if epochs := v.world.cluster.Nodes[Source].epochs; epochs[Target] > epochs[Source] {
		highest = Target
	}
	const opening = "the source has key a, which ctl has listed, and %s has the highest epoch"
	steps = append(steps, fmt.Sprintf(opening, highest))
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
		tookSlot := was.Owner != id && now.Owner == id
		note(tookSlot && after.broadcast != before.broadcast && after.broadcast[id.Peer()], "broadcasts its claim")
		readEarlier := id == Source && before.earlierBroadcast && !after.earlierBroadcast
		note(readEarlier && now.Health == Up && after.leads(Target), "reads an earlier broadcast, without the slot")
		note(was.Primary && !now.Primary, "becomes a replica")
		note(now.Keys&^was.Keys != 0, "gets "+(now.Keys&^was.Keys).String())
		note(was.Keys&^now.Keys != 0, "deletes "+(was.Keys&^now.Keys).String())
	}
	if len(changes) == 0 {
		return ""
	}
	return " (" + strings.Join(changes, "; ") + ")"
}
