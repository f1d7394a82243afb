package health

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

func (e *examiner) coverage() {
	if uncovered := e.Uncovered(); !uncovered.Empty() {
		next := runFix
		if len(e.Nodes) == 1 && len(e.Owners()) == 0 {
			next = advice.Say("this node is in no cluster yet: use ctl create or ctl add-node")
		}
		e.report(UncoveredSlot, nil, uncovered, "no primary claims "+uncovered.Phrase(), next)
	}
	e.doubleOwners()
}

// opening is a move as the marks on its two ends show it.
type opening struct {
	from, to             topology.NodeID
	migrating, importing bool
}

func (e *examiner) openSlots() {
	var openings slot.Grouping[opening]
	for _, n := range e.Primaries() {
		for s := range n.Marked().Each() {
			if to := n.Migrating[s]; to != "" {
				openings.Add(opening{n.ID, to, true, e.Node(to) != nil && e.Node(to).Importing[s] == n.ID}, s)
			}
			if from := n.Importing[s]; from != "" && (e.Node(from) == nil || e.Node(from).Migrating[s] != n.ID) {
				openings.Add(opening{from, n.ID, false, true}, s)
			}
		}
	}
	for o, open := range openings.Each() {
		message := fmt.Sprintf("a move of %s from %s to %s is unfinished", open.Phrase(), e.Name(o.from), e.Name(o.to))
		switch {
		case e.Offline:
		case !o.importing:
			message += " (MIGRATING on the source, but not IMPORTING on the target)"
		case !o.migrating:
			message += " (IMPORTING on the target, but not MIGRATING on the source)"
		}
		e.found = append(e.found, New(OpenSlot, []topology.NodeID{o.from, o.to}, open, message, runFix))
	}
	open := e.Open()
	for _, n := range e.Where((*topology.Node).IsReplica) {
		if stale := n.Marked().Minus(open); !stale.Empty() {
			e.report(ReplicaOpenSlot, one(n), stale,
				fmt.Sprintf("replica %s still has %s marked as moving, which matters if it is promoted", n, stale.Phrase()), runFix)
		}
	}
}

// disagreements compares each view with the owners' own claims, where those are beyond doubt.
func (e *examiner) disagreements() {
	doubtful := e.Open()
	for _, f := range e.found.With(DoubleOwner) {
		doubtful = doubtful.Union(f.Slots)
	}
	for _, owner := range e.Owners() {
		var dissenters []*topology.Node
		var disputed slot.Set
		var beliefs []string
		for _, observer := range e.Live() {
			missed := owner.Slots.Minus(observer.View.SlotsOf(owner.ID)).Minus(doubtful)
			if !missed.Empty() && owner.Live() {
				dissenters, disputed = append(dissenters, observer), disputed.Union(missed)
				beliefs = append(beliefs, e.belief(observer, missed))
			}
		}
		if len(dissenters) > 0 {
			e.report(ViewsDisagree, append(one(owner), dissenters...), disputed,
				fmt.Sprintf("%s (epoch %d) claims %s, but %s", owner, owner.Epoch, disputed.Phrase(), text.List(beliefs)), runFix)
		}
	}
}

func (e *examiner) belief(observer *topology.Node, slots slot.Set) string {
	for _, m := range observer.View.Members {
		if m.Slots.Overlaps(slots) {
			return fmt.Sprintf("%s lists %s (epoch %d) as the owner", observer, e.Name(m.ID), m.Epoch)
		}
	}
	return fmt.Sprintf("%s knows no owner", observer)
}

func (e *examiner) strandedKeys() {
	for _, n := range e.LivePrimaries() {
		stranded := n.Foreign().Minus(slot.KeysOf(n.Importing))
		for _, job := range n.Jobs {
			stranded = stranded.Minus(job.Slots)
		}
		keys := n.KeysIn(stranded) + n.Hidden
		if keys == 0 {
			continue
		}
		where := stranded.Phrase() + ", which it does not own"
		if n.Hidden > 0 {
			where = "slots that it does not own (this server does not say which)"
		}
		e.report(StrandedKeys, one(n), stranded,
			fmt.Sprintf("%s holds %s that clients cannot reach, in %s", n, text.Count(keys, "key"), where), runFix)
	}
}

func (e *examiner) atomicJobs() {
	for _, job := range e.Jobs() {
		nodes := []topology.NodeID{job.From, job.To}
		what := fmt.Sprintf("an atomic migration of %s from %s to %s", job.Slots.Phrase(), e.Name(job.From), e.Name(job.To))
		if why := StuckBecause(e.Snapshot, job); why != "" {
			e.found = append(e.found, New(StuckMigration, nodes, job.Slots, what+" is stuck: "+why, runFix))
		} else {
			e.found = append(e.found, New(RunningMigration, nodes, job.Slots, what+" is running", advice.Say("wait for it to end")))
		}
	}
}

// StuckBecause says why a job cannot finish as things stand, or is "".
func StuckBecause(snap *topology.Snapshot, job topology.Job) string {
	if job.State == topology.JobRetrying {
		return "it keeps failing (" + job.Message + ")"
	}
	for _, id := range []topology.NodeID{job.From, job.To} {
		if n := snap.Node(id); n == nil {
			return "node " + id.Short() + " has left the cluster"
		} else if !n.Live() && !snap.OutOfReach(n) {
			return n.String() + " " + n.Fault.Detail
		}
	}
	return ""
}
