package explorer

import "github.com/ctl/ctl/internal/model/handover"

func (s *successors) ofCtl() {
	switch r := &s.from.run; {
	case r.exit != running:
	case s.from.ctl.request != 0:
		s.ofHandover()
	case r.cutOff.keys != 0:
		s.ofCutOffBatch()
	case r.chores[0].kind != noChore:
		s.ofChore()
	default:
		s.ofRound()
	}
}

func (s *successors) mayFail() bool { return int(s.from.requestFaults) < s.options.RequestFaults }

// fail visits the world in which the handover's request fails, after change.
func (s *successors) fail(kind eventKind, cost uint8, change func(*world)) {
	request := s.from.ctl.request
	s.try(event{kind: kind, request: request}, func(w *world) {
		change(w)
		w.requestFaults += cost
		w.noteFailure(request)
		w.ctl.answer(false)
	})
}

func (s *successors) ofHandover() {
	c, t := &s.from.cluster, &s.from.ctl
	m := t.command()
	s.ofUndeliveredRequest(m)
	if m.Request == handover.AwaitReplicas || m.Request == handover.ConfirmArrival {
		s.ofMissingReplica(m.Target)
	}
	if c.reachesReplicaFirst(m) && !c.Holds(m) && !t.onReplica {
		s.try(event{kind: ranOnReplica, request: m.Request}, func(w *world) {
			w.cluster.runOnReplica(m)
			w.ctl.onReplica = true
		})
		return
	}
	served := s.from
	switch served.serve() {
	case refused:
		s.fail(rejected, 0, func(*world) {})
	case accepted:
		served.noteRun(m, c, false)
		if s.mayFail() && !IsRead(m.Request) {
			s.fail(replyLost, 1, func(w *world) { *w = served })
		}
		if sent := m.Keys & c.Nodes[m.Source].Keys; s.mayFail() && sent != 0 {
			s.fail(copiedTwice, 1, func(w *world) { w.cutOff(m, sent) })
		}
		s.try(event{kind: answered, request: m.Request}, func(w *world) {
			*w = served
			w.ctl.answer(true)
		})
	}
}

func (s *successors) ofUndeliveredRequest(m Command) {
	if s.mayFail() {
		s.fail(requestLost, 1, func(*world) {})
	}
	mayDelay := m.matters() && s.from.late == Command{} && !s.from.ctl.onReplica
	waitsInSocket := m.isClaim() && s.from.cluster.Nodes[m.Receiver()].Health == Stopped
	switch {
	case mayDelay && waitsInSocket:
		s.fail(delayed, 0, func(w *world) { w.late = m })
	case mayDelay && s.mayFail():
		s.fail(delayed, 1, func(w *world) { w.late = m })
	}
}

// ofMissingReplica is the deadline of a wait for a target's replica. ctl then goes on without it.
func (s *successors) ofMissingReplica(target ID) {
	if s.from.missesReplicaOf(target) {
		s.try(event{kind: gaveUpOnReplica, node: target.Peer()}, func(w *world) { w.run.gaveUpOnReplica = true })
	}
}

func (s *successors) ofChore() {
	next := s.from.run.chores[0]
	if next.kind == awaitReplica || next.kind == confirmReplica {
		s.ofMissingReplica(next.node)
	}
	failed := event{kind: repairFailed, chore: next.kind, node: next.node}
	if s.mayFail() {
		s.try(failed, func(w *world) {
			w.requestFaults++
			w.run.chores = chores{}
		})
	}
	served := s.from
	switch served.do(next) {
	case refused:
		s.try(failed, func(w *world) { w.run.chores = chores{} })
	case accepted:
		s.try(event{kind: repaired, chore: next.kind, node: next.node}, func(w *world) {
			*w = served
			w.run.chores = w.run.chores.rest()
		})
	}
}

func (s *successors) ofRound() {
	o := s.recovery.decide(s.from.sight())
	careful := o.decision == Unmark && s.from.takes(AgreeBeforeUnmarking)
	if (careful || o.decision.awaitsAgreement()) && !s.from.cluster.isQuiet() {
		o = orders{decision: Wait}
	}
	s.try(event{kind: decided, decision: o.decision}, func(w *world) {
		w.noteRound()
		w.follow(o, s.options.Omitted)
	})
}
