package explorer

// world is one state of the exploration.
type world struct {
	cluster  Cluster
	clients  clients
	ctl      ctl
	run      run
	late     Command // given up by ctl, but still on its way
	moved    Keys    // what MIGRATE has taken from the source
	doubled  Keys    // what a MIGRATE that timed out has left on both ends, and none has moved since
	triggers triggers

	requestFaults uint8
	victim        ID // the primary that a node fault may strike
	nodeFault     bool
	without       Measures
}

// mayBePromoted reports whether a fault, past or to come, can still make a replica its shard's primary.
func (w *world) mayBePromoted(replica ID) bool {
	primary := &w.cluster.Nodes[replica.Peer()]
	threatened := !w.nodeFault && replica.Peer() == w.victim
	return threatened || primary.holding || primary.Health != Up
}

// simplify forgets what can make no difference any more, so that equal futures are equal states.
func (w *world) simplify() {
	if w.run.exit != running {
		w.run = run{exit: w.run.exit, gaveUpOnReplica: w.run.gaveUpOnReplica}
	}
	// The lag of a replica that can no longer be promoted could only make ctl wait, which it may do anyway.
	c := &w.cluster
	for _, id := range IDs {
		if c.Nodes[id].Primary || w.mayBePromoted(id) {
			continue
		}
		c.hearAll(id)
		c.replicate(id.Peer())
	}
}
