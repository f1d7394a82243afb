package explorer

import "github.com/ctl/ctl/internal/model/handover"

// ctl interprets the real state machine against the model.
type ctl struct {
	machine        handover.State
	request        handover.Request     // what it waits for, or zero
	seen           handover.Observation // so far, in this step
	answered       uint8                // how many of the step's requests
	source, target ID
	listed         Keys
	onReplica      bool // the request has run on the receiver's replica
	endRestarted   bool
	done           bool
}

func (t *ctl) command() Command {
	m := Command{Request: t.request, Source: t.source, Target: t.target}
	if m.Request == handover.CopyKeys {
		m.Keys = t.listed
	}
	return m
}

func (t *ctl) answer(succeeded bool) {
	t.onReplica = false
	requests := t.machine.Requests()
	if t.answered++; !succeeded || int(t.answered) == len(requests) {
		if succeeded {
			t.seen.Outcome = handover.Succeeded
		}
		t.machine, requests = t.machine.Next(t.seen)
		t.seen, t.answered = handover.Observation{}, 0
	}
	if len(requests) == 0 { // forget the rest, so that equal futures are equal states
		*t = ctl{done: t.machine.End() == handover.Done}
		return
	}
	t.request = requests[t.answered]
}

func (w *world) startHandover(source, target ID, omitted handover.Safeguards) {
	machine, requests := handover.StartWithout(w.cluster.servers, omitted)
	w.ctl = ctl{
		machine: machine,
		request: requests[0],
		source:  source,
		target:  target,
		listed:  w.cluster.Nodes[source].Keys,
	}
	w.run.confirmed = false
}

// reply is how a server takes a request.
type reply uint8

const (
	notYet reply = iota
	accepted
	refused
)

func replyOf(succeeded bool) reply {
	if succeeded {
		return accepted
	}
	return refused
}

// IsRead reports whether a request changes no server, and so is no Command.
func IsRead(r handover.Request) bool {
	switch r {
	case handover.ReadEnds, handover.AwaitReplicas, handover.ListKeys,
		handover.ConfirmArrival, handover.AwaitSourceHearing, handover.CheckSource:
		return true
	}
	return false
}

// serve carries out ctl's request, without yet telling ctl.
func (w *world) serve() reply {
	c, t := &w.cluster, &w.ctl
	m := t.command()
	switch {
	case IsRead(m.Request):
		return w.read(m.Request)
	case c.Holds(m):
		return notYet
	}
	return replyOf(c.runOnPrimary(m))
}

func (w *world) read(r handover.Request) reply {
	c, t := &w.cluster, &w.ctl
	source, target := &c.Nodes[t.source], &c.Nodes[t.target]
	switch r {
	case handover.ReadEnds:
		t.seen.MarksStand = c.owns(t.source) && source.Migrating && target.Importing != Nobody
		mayReturn := w.run.gaveUpOnReplica && w.takes(ExpectLostReplica)
		t.seen.TargetFeedsReplicas = c.feedsReplica(t.target) || w.needsReplicaOf(t.target) || mayReturn
		return replyOf(c.leads(t.source) && c.leads(t.target) && !t.endRestarted)
	case handover.AwaitReplicas:
		if c.lags(t.source) { // a source's replica that is out of touch is not waited for
			return notYet
		}
		return w.awaitReplicaOf(t.target, false)
	case handover.ConfirmArrival:
		answer := w.awaitReplicaOf(t.target, true)
		w.run.confirmed = answer == accepted
		return answer
	case handover.ListKeys:
		switch {
		case source.Keys == 0:
			t.seen.Keys = handover.NoKeys
		case source.Keys != t.listed:
			t.seen.Keys = handover.OtherKeys
		}
		t.listed = source.Keys
	case handover.AwaitSourceHearing:
		if source.Health == Up && source.Owner != t.target {
			if c.leads(t.target) && c.owns(t.target) && source.Owner == t.source {
				return notYet
			}
			return refused // it times out
		}
	}
	return replyOf(source.Health == Up)
}

// needsReplicaOf reports whether ctl waits for the replica of a node that gets keys.
func (w *world) needsReplicaOf(target ID) bool {
	return !w.cluster.Nodes[target.Peer()].Primary && !w.run.gaveUpOnReplica
}

// missesReplicaOf reports whether that wait can end only by the replica's return, or at its deadline.
func (w *world) missesReplicaOf(target ID) bool {
	c := &w.cluster
	return c.leads(target) && w.needsReplicaOf(target) && !c.feedsReplica(target)
}

func (w *world) awaitReplicaOf(target ID, mustKnowOwner bool) reply {
	c := &w.cluster
	superseded := c.Nodes[target].replaced && c.leads(target.Peer())
	ignorant := mustKnowOwner && c.Nodes[target.Peer()].Owner != target
	switch {
	case !c.leads(target) || superseded:
		return refused
	case !w.needsReplicaOf(target):
		return accepted
	case !c.feedsReplica(target) || c.lags(target) || ignorant:
		return notYet
	}
	return accepted
}
