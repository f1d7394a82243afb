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

func (t *ctl) hasGivenUp() bool { return t.request == 0 && !t.done }

func (w *world) start(omitted handover.Safeguards) {
	c := &w.cluster
	machine, requests := handover.StartWithout(c.servers, omitted)
	source := c.primaryOf(Source)
	w.ctl = ctl{machine: machine, request: requests[0], source: source, target: c.primaryOf(Target), listed: c.Nodes[source].Keys}
}

// canStartOver is ctl's wait for agreement between rounds. If the target owns the slot by then, all
// that is left is to clear a mark, which the model leaves out.
func (w *world) canStartOver() bool {
	c := &w.cluster
	source, target := c.primaryOf(Source), c.primaryOf(Target)
	if !w.ctl.hasGivenUp() || source == Nobody || target == Nobody || !c.owns(source) || c.Nodes[source].holding || c.Nodes[target].holding {
		return false
	}
	later := *c
	later.Gossip()
	return later == *c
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
	case handover.ReadEnds, handover.AwaitReplicas, handover.ListKeys, handover.ConfirmArrival, handover.AwaitSourceHearing, handover.CheckSource:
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
		t.seen.TargetFeedsReplicas = c.feedsReplica(t.target)
		return replyOf(c.leads(t.source) && c.leads(t.target) && !t.endRestarted)
	case handover.AwaitReplicas:
		return w.awaitTargetReplica(!c.lags(t.source) && !c.lags(t.target))
	case handover.ConfirmArrival:
		return w.awaitTargetReplica(!c.lags(t.target) && (!c.feedsReplica(t.target) || c.Nodes[t.target.Peer()].Owner == t.target))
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

func (w *world) awaitTargetReplica(ready bool) reply {
	switch c, target := &w.cluster, w.ctl.target; {
	case !c.leads(target) || c.Nodes[target].replaced && c.leads(target.Peer()):
		return refused
	case !ready:
		return notYet
	}
	return accepted
}
