package explorer

import "github.com/ctl/ctl/internal/model/handover"

// choreKind is a request of a repair, as packages migrate and classic send them.
type choreKind uint8

const (
	noChore choreKind = iota
	nameOwner
	dropClaim
	adoptSlot
	clearMarks
	markImporting
	markMigrating
	sendStrays
	discardStrays
	awaitReplica
	confirmReplica
	clearMarksIfEmpty
)

func (k choreKind) String() string {
	return [...]string{
		nameOwner:         "name the owner to",
		dropClaim:         "withdraw the claim of",
		adoptSlot:         "give the slot to",
		clearMarks:        "clear the marks of",
		markImporting:     "mark the slot as importing on",
		markMigrating:     "mark the slot as migrating on",
		sendStrays:        "send on the strays of",
		discardStrays:     "discard the old copies of",
		awaitReplica:      "await the replica of",
		confirmReplica:    "confirm the arrival on the replica of",
		clearMarksIfEmpty: "look for strays, and clear the marks of",
	}[k]
}

type chore struct {
	kind        choreKind
	node, other ID
}

// chores run in order. One that fails ends the round.
type chores [6]chore

func (c chores) rest() (rest chores) {
	copy(rest[:], c[1:])
	return rest
}

func (w *world) do(next chore) reply {
	c := &w.cluster
	n := &c.Nodes[next.node]
	switch {
	case next.kind == awaitReplica:
		return w.awaitReplicaOf(next.node, false)
	case next.kind == confirmReplica:
		answer := w.awaitReplicaOf(next.node, true)
		w.run.confirmed = answer == accepted
		return answer
	case !c.leads(next.node):
		return refused
	case c.holdsChore(next):
		return notYet
	}
	switch next.kind {
	case nameOwner:
		return replyOf(c.Run(Command{Request: handover.TellSource, Source: next.node, Target: next.other}))
	case markImporting:
		return replyOf(c.Run(Command{Request: handover.MarkTarget, Source: next.other, Target: next.node}))
	case markMigrating:
		return replyOf(c.Run(Command{Request: handover.MarkSource, Source: next.node, Target: next.other}))
	case sendStrays:
		w.noteSender(next.node)
		return replyOf(c.sendStrays(next.node, next.other))
	case dropClaim:
		n.assign(next.other)
	case adoptSlot:
		c.adopt(next.node)
		w.triggers |= adopted
	case discardStrays:
		n.Keys = 0
	case clearMarksIfEmpty:
		if n.Keys != 0 && !c.owns(next.node) {
			return refused
		}
		c.ClearMarks(next.node)
	case clearMarks:
		c.ClearMarks(next.node)
	}
	return accepted
}

func (c *Cluster) holdsChore(next chore) bool {
	held := c.Nodes[next.node].holding
	switch next.kind {
	case sendStrays:
		return held || c.Nodes[next.other].holding
	case discardStrays:
		return held
	}
	return held && c.isValkey()
}

func (c *Cluster) sendStrays(from, to ID) bool {
	sender, receiver := &c.Nodes[from], &c.Nodes[to]
	receives := c.leads(to) && (c.owns(to) || receiver.Importing != Nobody)
	if !receives || sender.Importing == Nobody {
		return false
	}
	receiver.Keys |= sender.Keys
	sender.Keys = 0
	return true
}

func (c *Cluster) adopt(id ID) {
	n := &c.Nodes[id]
	c.bumpEpoch(id)
	if n.Migrating || n.Importing != Nobody {
		c.Run(Command{Request: handover.Claim, Target: id})
	}
	n.assign(id)
}
