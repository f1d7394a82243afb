package explorer

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/handover"
)

// world is one state of the exploration.
type world struct {
	cluster       Cluster
	ctl           ctl
	late          Command // given up by ctl, but still on its way
	written       Keys
	requestFaults uint8
	victim        ID // the end that a node fault may strike
	nodeFault     bool
	triggers      triggers
}

// simplify keeps up to date every replica that can no longer be promoted. Its lag could only make
// ctl wait, which ctl may do anyway, and would multiply the states.
func (w *world) simplify() {
	c := &w.cluster
	for _, id := range IDs {
		if primary := id.Peer(); c.feedsReplica(primary) && !c.Nodes[primary].holding && (w.nodeFault || primary != w.victim) {
			c.update(id)
		}
	}
}

type eventKind uint8

// The events up to lateArrival are bound to happen. The rest may never.
const (
	answered eventKind = iota
	rejected
	ranOnReplica
	startedOver
	heard
	replicated
	promoted
	lateArrival
	wrote
	restarted
	thawed
	requestLost
	replyLost
	delayed
	copiedTwice
	stopped
	failoverBegan
	markCleared
)

func (k eventKind) isBoundToHappen() bool { return k <= lateArrival }

type event struct {
	kind        eventKind
	request     handover.Request
	node, other ID
}

func (e event) String() string {
	if e.kind == heard {
		return fmt.Sprintf("%s hears from %s", e.node, e.other)
	}
	if e.request != 0 {
		return fmt.Sprintf([...]string{
			answered:     "ctl: %s",
			rejected:     "ctl: %s, which fails",
			ranOnReplica: "ctl: %s, which so far has run only on the replica",
			lateArrival:  "the delayed request to %s arrives",
			requestLost:  "ctl: %s, but the request is lost",
			replyLost:    "ctl: %s, which runs, but the reply is lost",
			delayed:      "ctl: %s, but the request is delayed and times out",
			copiedTwice:  "ctl: %s, which times out and leaves them on both ends",
		}[e.kind], e.request)
	}
	return fmt.Sprintf([...]string{
		startedOver:   "ctl starts over, with %s as the owner",
		replicated:    "%s catches up with its primary",
		promoted:      "%s is promoted",
		wrote:         "a client creates key b on %s",
		restarted:     "%s restarts",
		thawed:        "%s wakes",
		stopped:       "%s crashes or freezes",
		failoverBegan: "%s begins a manual failover, and holds writes",
		markCleared:   "another tool clears the mark on %s",
	}[e.kind], e.node)
}

// successors finds everything that can happen next in one world.
type successors struct {
	options Options
	from    world
	visit   func(event, world)
	next    world // scratch space, which spares an allocation for each event
}

// try visits the world that change makes, unless it is the same.
func (s *successors) try(e event, change func(*world)) {
	s.next = s.from
	if change(&s.next); s.next != s.from {
		s.visit(e, s.next)
	}
}

func (s *successors) all() {
	s.ofCtl()
	s.ofLateRequest()
	for _, id := range IDs {
		s.ofNode(id)
	}
	if !s.from.nodeFault {
		s.ofNodeFaults(s.from.victim)
	}
}

func (s *successors) ofCtl() {
	c, m := &s.from.cluster, s.from.ctl.command()
	if m.Request == 0 {
		if s.from.canStartOver() {
			s.try(event{kind: startedOver, node: c.primaryOf(Source)}, func(w *world) { w.start(s.options.Omitted) })
		}
		return
	}
	fail := func(kind eventKind, cost uint8, change func(*world)) {
		s.try(event{kind: kind, request: m.Request}, func(w *world) {
			w.requestFaults += cost
			change(w)
			w.noteFailure(m.Request)
			w.ctl.answer(false)
		})
	}
	mayFail := int(s.from.requestFaults) < s.options.RequestFaults
	mayDelay := m.matters() && s.from.late == Command{} && !s.from.ctl.onReplica
	if mayFail {
		fail(requestLost, 1, func(*world) {})
	}
	if mayDelay && m.isClaim() && c.Nodes[m.Receiver()].Health == Stopped {
		fail(delayed, 0, func(w *world) { w.late = m })
	} else if mayDelay && mayFail {
		fail(delayed, 1, func(w *world) { w.late = m })
	}
	if c.reachesReplicaFirst(m) && !c.Holds(m) && !s.from.ctl.onReplica {
		s.try(event{kind: ranOnReplica, request: m.Request}, func(w *world) {
			w.cluster.runOnReplica(m)
			w.ctl.onReplica = true
		})
		return
	}
	served := s.from
	switch served.serve() {
	case refused:
		fail(rejected, 0, func(*world) {})
	case accepted:
		served.noteRun(m, false)
		if mayFail && !IsRead(m.Request) {
			fail(replyLost, 1, func(w *world) { w.cluster, w.triggers = served.cluster, served.triggers })
		}
		if mayFail && m.Keys != 0 {
			fail(copiedTwice, 1, func(w *world) { w.cluster.Nodes[m.Target].Keys = served.cluster.Nodes[m.Target].Keys })
		}
		served.ctl.answer(true)
		s.visit(event{kind: answered, request: m.Request}, served)
	}
}

func (s *successors) ofLateRequest() {
	c, m := &s.from.cluster, s.from.late
	if m.Request == 0 || c.Nodes[m.Receiver()].Health == Stopped || c.Holds(m) {
		return
	}
	s.try(event{kind: lateArrival, request: m.Request}, func(w *world) {
		w.late = Command{}
		if w.cluster.Run(m) {
			w.noteRun(m, true)
		}
	})
}

func (s *successors) ofNode(id ID) {
	c := &s.from.cluster
	n, peer := &c.Nodes[id], &c.Nodes[id.Peer()]
	switch n.Health {
	case Stopped:
		s.try(event{kind: restarted, node: id}, func(w *world) {
			w.cluster.Restart(id)
			w.ctl.endRestarted = w.ctl.request != 0 && (id == w.ctl.source || id == w.ctl.target)
			if w.late.Request != 0 && w.late.Receiver() == id {
				w.late = Command{} // it went with the connection
			}
		})
		if n.replaced { // any shorter freeze is only a delay
			s.try(event{kind: thawed, node: id}, func(w *world) { w.cluster.Nodes[id].Health = Up })
		}
	case Up:
		for _, from := range IDs {
			if from != id && (c.leads(from) || from == n.Owner) {
				s.try(event{kind: heard, node: id, other: from}, func(w *world) {
					w.cluster.hear(from, id)
					w.noteGossip(c)
				})
			}
		}
		if c.lags(id.Peer()) {
			s.try(event{kind: replicated, node: id}, func(w *world) { w.cluster.replicate(id.Peer()) })
		}
		if !n.Primary && (peer.Health != Up || peer.holding) {
			s.try(event{kind: promoted, node: id}, func(w *world) { w.cluster.Promote(id) })
		}
		if n.Primary && s.from.written&NewKey == 0 {
			s.try(event{kind: wrote, node: id}, func(w *world) {
				if w.cluster.Write(id) {
					w.written |= NewKey
				}
			})
		}
	}
}

func (s *successors) ofNodeFaults(id ID) {
	fault := func(kind eventKind, change func(*Cluster)) {
		s.try(event{kind: kind, node: id}, func(w *world) {
			w.nodeFault = true
			change(&w.cluster)
			if kind != markCleared {
				w.noteOutage(id)
			}
		})
	}
	fault(stopped, func(c *Cluster) { c.Stop(id) })
	if !s.from.ctl.onReplica { // a primary that waits for its replica is about to run the request
		fault(failoverBegan, func(c *Cluster) { c.Hold(id) })
	}
	// Nothing can be promised about a tool that interferes after ctl's last look.
	if c := &s.from.cluster; s.from.ctl.request == handover.CopyKeys && !s.from.late.isClaim() && !c.owns(Target) {
		fault(markCleared, func(c *Cluster) { c.ClearMarks(id) })
	}
}
