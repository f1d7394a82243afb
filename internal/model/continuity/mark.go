// Package continuity answers one question for every command that needs it: has this shard kept
// everything since then, and how many keys can have gone meanwhile? It does no I/O.
package continuity

import (
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Mark is one server process at one moment.
type Mark struct {
	Node topology.NodeID
	topology.Vitals
	Calls topology.Calls // nil if they were not read

	// Share is nil if the node's slots were not read.
	Share *Share
}

// Share is a node's part in its cluster.
type Share struct {
	Slots   slot.Set
	Epoch   topology.Epoch
	HasOpen bool // it has marked a slot as migrating or importing
}

// Of is a node as a snapshot shows it.
func Of(n *topology.Node) Mark {
	return Mark{Node: n.ID, Vitals: n.Vitals, Calls: n.Calls, Share: ShareOf(&n.Member)}
}

// ShareOf reads a node's own line.
func ShareOf(m *topology.Member) *Share {
	return &Share{Slots: m.Slots, Epoch: m.Epoch, HasOpen: len(m.Migrating)+len(m.Importing) > 0}
}

// Writes is what has become of the writes that a node had at an earlier mark.
type Writes int

// The answers.
const (
	Unproven Writes = iota // nothing shows either way
	Kept
	Dropped // the node has gone on from an earlier point in the same stream
)

// Change is what lies between two marks of one shard.
type Change struct {
	// Restarted means that the node is another process.
	Restarted bool
	// Replaced means that it is another node, or one that has changed its role in between.
	Replaced bool
	// SlotsMoved means that keys may have passed between it and another shard. A slot that went and
	// came back shows as a higher epoch.
	SlotsMoved bool
	Writes     Writes
	// Activity is what the later mark's process has done. It is empty for another node, whose own
	// earlier mark it would take.
	Activity
}

// Unbroken reports whether one process has held the data, in one role, all along.
func (c Change) Unbroken() bool { return !c.Restarted && !c.Replaced }

// Since compares m with an earlier mark.
func (m Mark) Since(earlier Mark) Change {
	c := m.Lineage(earlier)
	c.SlotsMoved = m.slotsMoved(earlier)
	if m.Node == earlier.Node {
		c.Activity = m.activitySince(earlier)
	}
	return c
}

// Continues reports whether the change since an earlier mark is Unbroken.
func (m Mark) Continues(earlier Mark) bool { return m.Lineage(earlier).Unbroken() }

// WritesOf is what has become of the writes up to an earlier mark.
func (m Mark) WritesOf(earlier Mark) Writes { return m.Lineage(earlier).Writes }

// Lineage is the part of Since that does not compare slots or counters.
func (m Mark) Lineage(earlier Mark) (c Change) {
	now, then := m.Replication, earlier.Replication
	// A primary draws a new id for its stream when it gets its first replica, and when it drops its
	// backlog. Any other new id comes from following another node.
	firstReplica := !then.Backlog && now.PreviousEnd < 0
	sameStream := now.History == then.History || !now.Backlog || firstReplica
	c.Restarted = m.Node == earlier.Node && m.RunID != earlier.RunID
	c.Replaced = m.Node != earlier.Node || now.IsPrimary != then.IsPrimary || (!c.Restarted && !sameStream)

	tookOverStream := then.Backlog && now.Previous == then.History
	switch {
	case c.Unbroken(), tookOverStream && now.PreviousEnd > then.Offset:
		c.Writes = Kept
	case tookOverStream:
		c.Writes = Dropped
	}
	return c
}

func (m Mark) slotsMoved(earlier Mark) bool {
	now, then := m.Share, earlier.Share
	if now == nil || then == nil {
		return false
	}
	return now.HasOpen || now.Epoch != then.Epoch || !now.Slots.Equal(then.Slots)
}

// CarriedTo restates m for a successor that has kept its writes, since a server remembers only one
// earlier stream.
func (m Mark) CarriedTo(successor Mark) Mark {
	if m.Replication.Backlog && successor.Replication.Backlog {
		successor.Replication.Offset = m.Replication.Offset
	}
	return successor
}

// FirstDisturbed is an owner of the earlier snapshot that has since failed, restarted or been
// replaced, or whose slots have moved. It is nil if there is none.
func FirstDisturbed(earlier, now *topology.Snapshot) *topology.Node {
	for _, old := range earlier.Owners() {
		n := now.Node(old.ID)
		if n == nil || !n.Live() {
			return old
		}
		if change := Of(n).Since(Of(old)); change.SlotsMoved || !change.Unbroken() {
			return old
		}
	}
	return nil
}
