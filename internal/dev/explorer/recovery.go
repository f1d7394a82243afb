package explorer

import (
	"github.com/ctl/ctl/internal/model/handover"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Decision is what a round makes of a snapshot.
type Decision uint8

// The decisions.
const (
	Wait Decision = iota
	Blocked
	Inform
	Unmark
	Disown
	Adopt
	Gather
	Discard
	Finish
	Undecided
	Move
	Verify
	Stop
	Exit
)

func (d Decision) String() string {
	return [...]string{
		Wait:      "wait",
		Blocked:   "wait for a node that does not answer",
		Inform:    "tell an importer who the owner is",
		Unmark:    "clear a mark",
		Disown:    "withdraw a losing claim",
		Adopt:     "give the slot an owner",
		Gather:    "gather strays",
		Discard:   "discard old copies",
		Finish:    "finish the move",
		Undecided: "ask the operator about strays",
		Move:      "move the slot",
		Verify:    "verify the target's replica",
		Stop:      "stop",
		Exit:      "end the run",
	}[d]
}

// awaitsAgreement is true where the product passes a barrier first, or lets gossip explain what it sees.
func (d Decision) awaitsAgreement() bool { return d > Unmark }

// orders is a decision, and how to carry it out.
type orders struct {
	decision Decision
	from, to ID // of a handover
	chores   chores
}

// recovery takes the decisions of a round in package migrate, with the product's own planners.
type recovery struct {
	goal    *schedule.Goal
	without Measures
	known   map[sight]orders // a decision takes as long as hundreds of states
}

func newRecovery(servers handover.Servers, without Measures) *recovery {
	first := world{cluster: NewCluster(servers, Source)}
	view := first.sight()
	start, scope := view.snapshot(), slot.Of(movingSlot)
	after := plan.LayoutOf(start)
	after.Give(nodeIDs[Target], scope)
	move, err := plan.Towards(start, after, slot.Set{})
	if err != nil {
		panic(err) // the model's first state is healthy
	}
	return &recovery{
		goal:    &schedule.Goal{Plan: move, Start: start, Scope: scope},
		without: without,
		known:   map[sight]orders{},
	}
}

func (r *recovery) decide(v sight) orders {
	o, known := r.known[v]
	if !known {
		o = r.round(v)
		r.known[v] = o
	}
	return o
}

func (r *recovery) round(v sight) orders {
	snap := v.snapshot()
	options := r.repairOptions(&v, snap)
	repairs := plan.Repair(snap, r.goal.Scope, options)
	switch {
	case len(repairs.Blocked) > 0:
		return orders{decision: Blocked}
	case !repairs.Slots().Empty():
		checked := repairs
		if r.without&GatherOnlyToSuccessors != 0 {
			checked.Gather = nil
		}
		if err := r.goal.RequireAsPlanned(snap, options, checked); err != nil {
			return afterError(err)
		}
		return nextRepair(&v, repairs)
	case len(repairs.Undecided) > 0:
		return orders{decision: Undecided}
	case v.gaveUpOnReplica: // from then on the run only closes what is open
		return orders{decision: Stop}
	}
	moves, err := r.goal.Remaining(snap)
	switch {
	case err != nil:
		return afterError(err)
	case len(moves) > 0:
		return orders{decision: Move, from: idOf(moves[0].From), to: idOf(moves[0].To)}
	case !v.confirmed:
		target := idOf(r.goal.PrimaryNow(snap, nodeIDs[Target]).ID)
		return orders{decision: Verify, chores: chores{{kind: confirmReplica, node: target}}}
	}
	return orders{decision: Exit}
}

func afterError(err error) orders {
	if schedule.IsMarkedPassing(err) {
		return orders{decision: Wait}
	}
	return orders{decision: Stop}
}

func (r *recovery) repairOptions(v *sight, snap *topology.Snapshot) plan.RepairOptions {
	var inDoubt slot.Set
	if v.inDoubt {
		inDoubt = r.goal.Scope
	}
	options := r.goal.RepairOptions(snap)
	options.Leftovers = r.goal.Leftovers(snap, nil, inDoubt)
	options.Trusted = plan.Layout{}
	for _, id := range IDs {
		if id.sharesShard(Target) || !v.nodes[id].restarted {
			options.Trusted[nodeIDs[id]] = r.goal.Scope
		}
	}
	return options
}

// nextRepair is the first kind of repair that is due. The next round reads its effect.
func nextRepair(v *sight, repairs plan.Repairs) orders {
	if importer, owner := v.misinformedImporter(); importer != Nobody {
		return orders{decision: Inform, chores: chores{{nameOwner, importer, owner}}}
	}
	switch {
	case len(repairs.Disown) > 0:
		m := repairs.Disown[0]
		return orders{decision: Disown, chores: chores{{dropClaim, idOf(m.From), idOf(m.To)}}}
	case len(repairs.Adopt) > 0:
		return orders{decision: Adopt, chores: chores{{kind: adoptSlot, node: idOf(repairs.Adopt[0].Node)}}}
	case len(repairs.Unmark) > 0:
		return orders{decision: Unmark, chores: chores{{kind: clearMarksIfEmpty, node: idOf(repairs.Unmark[0].Node)}}}
	case len(repairs.Gather) > 0:
		return gathering(repairs.Gather[0])
	}
	m := repairs.Finish[0]
	return orders{decision: Finish, from: idOf(m.From), to: idOf(m.To)}
}

// misinformedImporter finds a node that imports the slot, and does not know its one owner.
func (v *sight) misinformedImporter() (importer, owner ID) {
	owner = Nobody
	for _, id := range IDs {
		if v.leads(id) && v.nodes[id].Owner == id {
			owner = id
		}
	}
	for _, id := range IDs {
		n := &v.nodes[id]
		imports := v.leads(id) && n.Importing != Nobody && n.Owner != id
		if imports && owner != Nobody && n.Owner != owner {
			return id, owner
		}
	}
	return Nobody, Nobody
}

func gathering(g plan.Gathering) orders {
	from, to, owner := idOf(g.From), idOf(g.To), idOf(g.Owner)
	open := chore{markImporting, from, owner}
	send := chore{sendStrays, from, to}
	await := chore{kind: awaitReplica, node: to}
	closeEmpty := chore{kind: clearMarksIfEmpty, node: from}
	switch {
	case g.Stale:
		return orders{decision: Discard, chores: chores{open, {kind: discardStrays, node: from}, closeEmpty}}
	case to == owner:
		return orders{decision: Gather, chores: chores{open, {kind: clearMarks, node: to}, send, await, closeEmpty}}
	}
	markTarget, markOwner := chore{markImporting, to, owner}, chore{markMigrating, owner, to}
	return orders{decision: Gather, chores: chores{open, markTarget, markOwner, send, await, closeEmpty}}
}
