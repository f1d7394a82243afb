package health

import (
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Examine lists everything that is wrong in the snapshot.
func Examine(snap *topology.Snapshot) Findings {
	e := &examiner{Snapshot: snap}
	e.absentNodes()
	e.coverage()
	e.openSlots()
	e.redundancy()
	e.epochs()
	e.elections()
	e.chains()
	e.sharedAddresses()
	if !snap.Offline {
		e.states()
		e.unseenPeers()
		e.disagreements()
		e.strandedKeys()
		e.atomicJobs()
		e.replicaLinks()
		e.memory()
		e.differences()
		e.setups()
		e.refusedWrites()
		e.wrongAddresses()
	}
	return e.found.Sorted()
}

type examiner struct {
	*topology.Snapshot
	found Findings
}

func (e *examiner) report(code Code, nodes []*topology.Node, slots slot.Set, message string, next advice.Advice) {
	e.found = append(e.found, New(code, topology.IDs(nodes), slots, message, next))
}

func one(n *topology.Node) []*topology.Node { return []*topology.Node{n} }

var runFix = advice.Run("fix")
