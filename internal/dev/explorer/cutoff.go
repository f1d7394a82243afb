package explorer

// batch is the keys of a MIGRATE that timed out, and left them on both ends.
type batch struct {
	keys    Keys
	target  ID
	visited bool // a redirected client has reached the target before the removal
	removed bool
}

// cutOff has the target store keys that the source keeps as well.
func (w *world) cutOff(m Command, sent Keys) {
	w.cluster.Nodes[m.Target].Keys |= sent
	w.doubled = sent
	w.noteSender(m.Source)
	if w.takes(RemoveCutOffCopies) {
		w.run.cutOff = batch{keys: sent, target: m.Target}
	}
}

// ofCutOffBatch is the cleaning up, which comes before the next round.
func (s *successors) ofCutOffBatch() {
	c, id := &s.from.cluster, s.from.run.cutOff.target
	target := &c.Nodes[id]
	switch {
	case s.from.run.cutOff.removed:
		s.ofRemovedBatch(id)
	case c.leads(id) && !target.holding:
		s.try(event{kind: removedCopies, node: id}, (*world).removeCopies)
	case target.replaced && !c.leads(id):
		s.try(event{kind: leftCopies, node: id}, func(w *world) {
			w.alarm(ReportCutOffBatch, true)
			w.run.cutOff = batch{}
		})
	}
}

func (w *world) removeCopies() {
	cutOff := &w.run.cutOff
	target := &w.cluster.Nodes[cutOff.target]
	target.Keys &^= cutOff.keys
	if target.replaced {
		w.triggers |= removalUnreplicated
	}
	w.alarm(ReportCutOffBatch, cutOff.visited)
	cutOff.removed = true
	if !w.takes(ReplicateRemoval) {
		*cutOff = batch{}
	}
}

func (s *successors) ofRemovedBatch(target ID) {
	s.ofMissingReplica(target)
	switch s.from.awaitReplicaOf(target, false) {
	case accepted:
		s.try(event{kind: repaired, chore: awaitReplica, node: target}, func(w *world) { w.run.cutOff = batch{} })
	case refused:
		s.try(event{kind: repairFailed, chore: awaitReplica, node: target}, func(w *world) {
			w.alarm(ReplicateRemoval, true)
			w.run.cutOff = batch{}
		})
	}
}
