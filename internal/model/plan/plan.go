// Package plan describes changes to a cluster and checks them. It does no I/O.
package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Layout says which primary has which slots.
type Layout map[topology.NodeID]slot.Set

// LayoutOf is the layout that a snapshot shows, with an entry for each primary.
func LayoutOf(snap *topology.Snapshot) Layout {
	layout := Layout{}
	for _, n := range snap.Primaries() {
		layout[n.ID] = n.Slots
	}
	return layout
}

// Give takes the slots from whoever has them and gives them to id.
func (l Layout) Give(id topology.NodeID, slots slot.Set) {
	for owner, owned := range l {
		if owned.Overlaps(slots) {
			l[owner] = owned.Minus(slots)
		}
	}
	l[id] = l[id].Union(slots)
}

// Plus is a layout in which each node has the slots that it has in either.
func (l Layout) Plus(o Layout) Layout {
	sum := Layout{}
	for _, part := range []Layout{l, o} {
		for id, slots := range part {
			sum[id] = sum[id].Union(slots)
		}
	}
	return sum
}

// Owners indexes the layout by slot. An uncovered slot has "".
func (l Layout) Owners() *[slot.Count]topology.NodeID {
	var owners [slot.Count]topology.NodeID
	for _, id := range slices.Sorted(maps.Keys(l)) {
		for s := range l[id].Each() {
			owners[s] = id
		}
	}
	return &owners
}

// Move hands slots from one primary to another.
type Move struct {
	From, To topology.NodeID
	Slots    slot.Set
}

// Same compares two moves.
func (m Move) Same(o Move) bool { return m.From == o.From && m.To == o.To && m.Slots.Equal(o.Slots) }

// Share is one primary's slots before and after a plan.
type Share struct {
	ID            topology.NodeID
	Addr          topology.Addr
	Replicas      []topology.NodeID // who may replace it in a failover
	Before, After slot.Set
}

// Plan is a change of layout.
type Plan struct {
	Nodes []Share
	Moves []Move
	// Repair is the slots to bring back to one owner that holds all their keys, before any move.
	Repair slot.Set
}

// Towards is the plan that turns the snapshot's layout into after.
func Towards(snap *topology.Snapshot, after Layout, repair slot.Set) (Plan, error) {
	p := Plan{Repair: repair}
	replicas := map[topology.NodeID][]topology.NodeID{}
	for _, n := range snap.Where((*topology.Node).IsReplica) {
		replicas[n.Primary] = append(replicas[n.Primary], n.ID)
	}
	var givenUp []slot.Set
	newOwners, oldOwners := after.Owners(), LayoutOf(snap).Owners()
	for _, n := range snap.Primaries() {
		if !n.Live() && n.Slots.Empty() {
			continue
		}
		p.Nodes = append(p.Nodes, Share{n.ID, n.Addr, replicas[n.ID], n.Slots, after[n.ID]})
		lost := n.Slots.Minus(after[n.ID])
		givenUp = append(givenUp, lost)
		var leaving slot.Grouping[topology.NodeID]
		for s := range lost.Each() {
			if oldOwners[s] == n.ID { // a doubly owned slot moves once
				leaving.Add(newOwners[s], s)
			}
		}
		for to, slots := range leaving.Each() {
			p.Moves = append(p.Moves, Move{n.ID, to, slots})
		}
	}
	if err := requireOneOwner(snap, slot.Set{}.Union(givenUp...).Minus(repair)); err != nil {
		return Plan{}, err
	}
	return p, p.Validate()
}

// Empty reports whether there is nothing to do.
func (p Plan) Empty() bool { return len(p.Moves) == 0 && p.Repair.Empty() }

// Same reports whether two plans make the same moves.
func (p Plan) Same(o Plan) bool {
	return p.Repair.Equal(o.Repair) && slices.EqualFunc(p.Moves, o.Moves, Move.Same)
}

// Moved is the slots that change owner.
func (p Plan) Moved() slot.Set { return SlotsOf(p.Moves) }

// Scope is every slot that the plan touches.
func (p Plan) Scope() slot.Set { return p.Moved().Union(p.Repair) }

// After is the layout that the plan ends in.
func (p Plan) After() Layout {
	layout := Layout{}
	for _, n := range p.Nodes {
		layout[n.ID] = n.After
	}
	return layout
}

// SlotsOf is the union of the moves' slots.
func SlotsOf(moves []Move) slot.Set {
	sets := make([]slot.Set, len(moves))
	for i, m := range moves {
		sets[i] = m.Slots
	}
	return slot.Set{}.Union(sets...)
}

// Validate is the check that every plan passes before it is shown or run: each move leaves the
// slots' owner for another listed primary, no slot moves twice, and the shares are what the
// moves make them, with no slot lost or shared.
func (p Plan) Validate() error {
	before, expected := Layout{}, Layout{}
	for _, n := range p.Nodes {
		if _, twice := before[n.ID]; twice {
			return invalid("node %s is listed twice", n.ID.Short())
		}
		before[n.ID], expected[n.ID] = n.Before, n.Before
	}
	moved := 0
	for _, m := range p.Moves {
		if _, known := before[m.To]; !known || m.From == m.To || m.Slots.Empty() {
			return invalid("a move from %s to %q is empty or has no other listed primary to go to", m.From.Short(), m.To.Short())
		}
		if alien := m.Slots.Minus(before[m.From]); !alien.Empty() {
			return invalid("node %s does not own %s", m.From.Short(), alien.Phrase())
		}
		expected[m.From], expected[m.To] = expected[m.From].Minus(m.Slots), expected[m.To].Union(m.Slots)
		moved += m.Slots.Len()
	}
	if moved != p.Moved().Len() {
		return invalid("a slot moves twice")
	}
	owners, scope := p.After().Owners(), p.Scope()
	for _, n := range p.Nodes {
		if !n.After.Minus(p.Repair).Equal(expected[n.ID].Minus(p.Repair)) {
			return invalid("the moves do not lead to node %s's share", n.ID.Short())
		}
		for s := range n.After.Intersect(scope).Each() {
			if owners[s] != n.ID {
				return invalid("slot %d ends with two owners", s)
			}
		}
	}
	for s := range scope.Each() {
		if owners[s] == "" {
			return invalid("slot %d ends with no owner", s)
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("the plan is invalid: "+format, args...)
}
