package explorer

import "github.com/ctl/ctl/internal/model/handover"

// successors finds everything that can happen next in one world.
type successors struct {
	options  Options
	recovery *recovery
	from     world
	visit    func(event, *world)
	next     world // scratch space, which spares an allocation for each event
}

// try visits the world that change makes, unless it is the same.
func (s *successors) try(e event, change func(*world)) {
	s.next = s.from
	change(&s.next)
	if s.next != s.from {
		s.visit(e, &s.next)
	}
}

func (s *successors) all() {
	s.ofCtl()
	s.ofLateRequest()
	for _, id := range IDs {
		s.ofNode(id)
		s.ofClients(id)
		s.ofReplicaFaults(id)
	}
	s.ofPrimaryFaults(s.from.victim)
}

func (s *successors) ofLateRequest() {
	c, m := &s.from.cluster, s.from.late
	if m.Request == 0 || c.Nodes[m.Receiver()].Health == Stopped || c.Holds(m) {
		return
	}
	s.try(event{kind: lateArrival, request: m.Request}, func(w *world) {
		w.late = Command{}
		if w.cluster.Run(m) {
			w.noteRun(m, c, true)
		}
	})
}

func (s *successors) ofNode(id ID) {
	c := &s.from.cluster
	n, peer := &c.Nodes[id], &c.Nodes[id.Peer()]
	if n.Health == Stopped {
		s.ofStoppedNode(id)
	}
	if n.Health != Up {
		return
	}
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
	// A relink copies the primary's marks, which are behind while it waits for its replica to run a request.
	if n.unlinked && c.leads(id.Peer()) && !s.from.ctl.onReplica {
		s.try(event{kind: relinked, node: id}, func(w *world) { w.cluster.relink(id) })
	}
	if !n.Primary && (peer.Health != Up || peer.holding) {
		s.try(event{kind: promoted, node: id}, func(w *world) {
			w.cluster.Promote(id)
			w.notePromotion(id, c)
		})
	}
}

func (s *successors) ofStoppedNode(id ID) {
	n := &s.from.cluster.Nodes[id]
	if !n.Primary {
		s.try(event{kind: restarted, node: id}, func(w *world) {
			w.cluster.Restart(id)
			w.cluster.hearAll(id) // the voters would refuse a replica that claims a slot under an old epoch
		})
		return
	}
	s.try(event{kind: restarted, node: id}, func(w *world) {
		w.cluster.Restart(id)
		w.dropConnections(id)
	})
	if id == Source && !n.replaced && s.from.moved != 0 {
		s.try(event{kind: restartedOlder, node: id}, func(w *world) {
			w.cluster.restartWith(id, w.moved)
			w.dropConnections(id)
			w.noteOldCopies(id)
		})
	}
	if n.replaced { // any shorter freeze is only a delay
		s.try(event{kind: thawed, node: id}, func(w *world) { w.cluster.Nodes[id].Health = Up })
	}
}

func (w *world) dropConnections(restarted ID) {
	isEnd := restarted == w.ctl.source || restarted == w.ctl.target
	w.ctl.endRestarted = w.ctl.request != 0 && isEnd
	if w.late.Request != 0 && w.late.Receiver() == restarted {
		w.late = Command{}
	}
}

func (s *successors) ofClients(id ID) {
	c, told := &s.from.cluster, s.from.clients
	if !c.leads(id) {
		return
	}
	if told.deleted != 0 && !told.foundDeleted && c.finder(told.deleted) == id {
		s.try(event{kind: foundDeleted, node: id}, func(w *world) {
			w.clients.foundDeleted = true
			w.noteVisit(id)
		})
	}
	// A change that a promoted replica never got is lost with or without a move.
	if c.Nodes[id.Peer()].unlinked && s.from.mayBePromoted(id.Peer()) {
		return
	}
	if s.options.Creates && told.written&NewKey == 0 {
		s.try(event{kind: wrote, node: id}, func(w *world) {
			if w.cluster.Write(id) {
				w.clients.written |= NewKey
			}
		})
	}
	if !s.options.Deletes || told.deleted != 0 {
		return
	}
	for _, key := range [...]Keys{OldKey, NewKey} {
		s.try(event{kind: deleted, node: id, key: key}, func(w *world) {
			if told.written&key != 0 && w.cluster.Delete(id, key) {
				w.clients.deleted = key
				w.clients.missed = c.Nodes[id].Keys&key == 0
				w.noteDelete(id, key)
			}
		})
	}
}

// ofReplicaFaults lets one replica at a time fail, any number of times.
func (s *successors) ofReplicaFaults(id ID) {
	c := &s.from.cluster
	if !s.options.ReplicaFaults || !c.feedsReplica(id.Peer()) || c.Nodes[id.Peer()].holding {
		return
	}
	inScope := id.sharesShard(s.from.victim) || s.options.AcrossShards
	awaited := inScope && id.sharesShard(Target) && s.from.run.exit == running
	if !awaited && !s.from.mayBePromoted(id) {
		return // nothing depends on it
	}
	for _, other := range IDs {
		if c.Nodes[other].unlinked {
			return
		}
	}
	s.try(event{kind: unlinked, node: id}, func(w *world) { w.cluster.Nodes[id].unlinked = true })
	s.try(event{kind: stopped, node: id}, func(w *world) { w.cluster.Stop(id) })
}

func (s *successors) ofPrimaryFaults(id ID) {
	if s.from.nodeFault {
		return
	}
	c, t := &s.from.cluster, &s.from.ctl
	fault := func(kind eventKind, change func(*Cluster)) {
		s.try(event{kind: kind, node: id}, func(w *world) {
			w.nodeFault = true
			change(&w.cluster)
			if kind != markCleared {
				w.noteOutage(id)
			}
		})
	}
	if c.Nodes[id.Peer()].Health == Up { // a shard with no running node has nothing to explore
		fault(stopped, func(c *Cluster) { c.Stop(id) })
	}
	if c.feedsReplica(id) && !t.onReplica { // a primary that waits for its replica is about to run the request
		fault(failoverBegan, func(c *Cluster) { c.Hold(id) })
	}
	// Nothing can be promised about a tool that interferes after ctl's last look, or that hides a key
	// from a client who deletes it.
	beforeLastLook := t.request == handover.CopyKeys && !s.from.late.isClaim() && !c.owns(Target)
	if beforeLastLook && !s.options.Deletes {
		fault(markCleared, func(c *Cluster) { c.ClearMarks(id) })
	}
}
