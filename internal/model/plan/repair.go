package plan

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Holding is some slots on one node.
type Holding struct {
	Node  topology.NodeID
	Slots slot.Set
}

// Gathering sends keys from a node that does not own their slots to the node that will.
type Gathering struct {
	Move
	Owner topology.NodeID // differs from To while the slots are half-moved
	Stale bool            // the keys are Leftovers, to be saved and deleted instead of sent
}

// Repairs brings slots back to one owner that holds all their keys. The parts run in this order.
type Repairs struct {
	Disown []Move    // From gives up its losing claim, and keeps its keys for Gather
	Adopt  []Holding // first, because a cluster with a gap in its coverage moves no key
	Unmark []Holding // marks with no key at stake
	// Gather precedes Finish because a Valkey node that still imports a slot when its owner
	// hands it to a third node claims the slot, and the third node then deletes the keys.
	Gather []Gathering
	Finish []Move

	// Blocked is the slots that cannot be repaired without a node that is out of reach.
	Blocked []Holding
	// Undecided is the slots that cannot be repaired without a StrayPolicy.
	Undecided []Holding
}

// RepairOptions is what a caller knows, or allows, beyond the snapshot.
type RepairOptions struct {
	// Successors maps a dead primary to the replica that has replaced it.
	Successors map[topology.NodeID]topology.NodeID
	// Abandoned is the dead primaries whose data the operator has given up.
	Abandoned []topology.NodeID
	// Backwards is the half-moved slots that their target cannot take, and that return to their owner.
	Backwards slot.Set
	// Leftovers is the slots in which a node's keys are known to be stale copies.
	Leftovers Layout
	// Trusted is the slots in which a node's keys are known to be live, and Doubted those in which
	// they were DoubtfulStrays before ctl's own requests blurred the evidence.
	Trusted, Doubted Layout
	Strays           StrayPolicy
	// Goal, where it has an uncovered slot that holds no key, says who gets it.
	Goal Layout
}

// Slots is every slot that the repairs touch, not counting blocked ones.
func (r Repairs) Slots() slot.Set {
	sets := []slot.Set{SlotsOf(r.Disown), SlotsOf(r.Finish)}
	for _, h := range slices.Concat(r.Adopt, r.Unmark) {
		sets = append(sets, h.Slots)
	}
	for _, g := range r.Gather {
		sets = append(sets, g.Slots)
	}
	return slot.Set{}.Union(sets...)
}

// After is the snapshot's layout once the repairs are done.
func (r Repairs) After(snap *topology.Snapshot) Layout {
	layout := LayoutOf(snap)
	for _, m := range r.Disown {
		layout.Give(m.To, m.Slots)
	}
	for _, h := range r.Adopt {
		layout.Give(h.Node, h.Slots)
	}
	for _, m := range r.Finish {
		layout.Give(m.To, m.Slots)
	}
	return layout
}

// Repair decides what to do about each slot in scope that is open, uncovered or doubly owned,
// or has keys on a node other than its owner.
func Repair(snap *topology.Snapshot, scope slot.Set, options RepairOptions) Repairs {
	r := newRepairer(snap, options)
	for s := range troubled(snap).Intersect(scope).Each() {
		r.repairSlot(s)
	}
	for _, replica := range snap.Where((*topology.Node).InSync) {
		// Valkey replicas copy marks and can miss their end. Only their primary can clear them.
		if p := snap.Node(replica.Primary); p != nil && p.Live() && p.IsPrimary() {
			for s := range replica.Marked().Intersect(scope).Minus(p.Marked()).Minus(p.Foreign()).Each() {
				r.unmark.Add(p.ID, s)
			}
		}
	}

	out := Repairs{Disown: moves(r.disown), Adopt: holdings(r.adopt), Unmark: holdings(r.unmark), Finish: moves(r.finish), Blocked: holdings(r.blocked)}
	out.Undecided = holdings(r.undecided)
	for key, slots := range r.gather.Each() {
		out.Gather = append(out.Gather, Gathering{Move{key.from, key.to, slots}, key.owner, key.stale})
	}
	out.Adopt = append(out.Adopt, r.placeEmpty(out.After(snap))...)
	return out
}

func troubled(snap *topology.Snapshot) slot.Set {
	claims, sets := topology.CountClaims(snap.LivePrimaries()), []slot.Set{snap.Open()}
	for _, n := range snap.LivePrimaries() {
		sets = append(sets, n.Foreign())
	}
	return slot.All().Filter(func(s slot.Slot) bool { return claims[s] != 1 }).Union(sets...)
}

type route struct {
	from, to, owner topology.NodeID
	stale           bool
}

type repairer struct {
	RepairOptions
	snap      *topology.Snapshot
	primaries []*topology.Node
	// orphans are dead replicas of a forgotten primary: the sign that uncovered slots once had data.
	orphans  []*topology.Node
	inferred map[topology.NodeID]topology.NodeID
	strays   map[topology.NodeID]int64 // keys outside each primary's slots

	disown, gather, finish slot.Grouping[route]
	undecided              slot.Grouping[topology.NodeID]
	adopt, unmark, blocked slot.Grouping[topology.NodeID]
	empty                  []slot.Slot // uncovered, with no key anywhere
}

func newRepairer(snap *topology.Snapshot, options RepairOptions) *repairer {
	r := &repairer{snap: snap, RepairOptions: options, primaries: snap.LivePrimaries(), strays: map[topology.NodeID]int64{}}
	r.orphans = snap.Where(func(n *topology.Node) bool {
		return !n.Live() && n.IsReplica() && snap.Node(n.Primary) == nil && !slices.Contains(options.Abandoned, n.ID)
	})
	for _, n := range r.primaries {
		r.strays[n.ID] = n.KeysIn(n.Foreign())
	}
	r.inferSuccessors()
	return r
}

// inferSuccessors recognises the promoted replica of a dead target by the keys that it inherited.
func (r *repairer) inferSuccessors() {
	r.inferred = map[topology.NodeID]topology.NodeID{}
	for _, source := range r.primaries {
		for s := range slot.KeysOf(source.Migrating).Each() {
			target := r.snap.Node(source.Migrating[s])
			if target == nil || target.Live() || !target.Slots.Empty() || len(r.snap.ReplicasOf(target.ID)) > 0 {
				continue
			}
			inherited := func(n *topology.Node) bool {
				restored := n.Server.Flavor == topology.Redis && n.Importing[s] != "" && r.mayBeOldCopies(n, s, source.ID)
				return n != source && n.SlotKeys[s] > 0 && !restored
			}
			if successor := r.fullest(s, inherited); successor != nil {
				r.inferred[target.ID] = successor.ID
			}
		}
	}
}

// fullest is the live primary with the most keys in s among those that qualify, or nil.
func (r *repairer) fullest(s slot.Slot, qualifies func(*topology.Node) bool) (best *topology.Node) {
	for _, n := range r.primaries {
		if qualifies(n) && (best == nil || n.SlotKeys[s] > best.SlotKeys[s]) {
			best = n
		}
	}
	return best
}

func (r *repairer) repairSlot(s slot.Slot) {
	if doubtful := r.fullest(s, func(n *topology.Node) bool { return r.isDoubtful(s, n) }); doubtful != nil && r.Strays != KeepStrays && r.Strays != DiscardStrays {
		r.undecided.Add(doubtful.ID, s)
		return
	}
	owner := r.settleOwner(s)
	if owner == nil {
		return
	}
	target := r.destination(s, owner)
	if target == nil {
		return
	}
	hasStrays := r.fullest(s, func(n *topology.Node) bool { return n != target && n.SlotKeys[s] > 0 }) != nil
	for _, n := range r.primaries {
		marked := n.Migrating[s] != "" || n.Importing[s] != ""
		switch {
		case target != owner && (n == target || n == owner):
		case n != target && n.SlotKeys[s] > 0:
			stale := (target == owner && r.isLeftover(s, n, owner)) || (r.Strays == DiscardStrays && r.isDoubtful(s, n))
			r.gather.Add(route{n.ID, target.ID, owner.ID, stale}, s)
		case n == target && hasStrays: // its mark keeps the strays readable until they are gathered
		case marked:
			r.unmark.Add(n.ID, s)
		}
	}
	if target != owner {
		r.finish.Add(route{from: owner.ID, to: target.ID}, s)
	}
}

func (r *repairer) isLeftover(s slot.Slot, n, owner *topology.Node) bool {
	return owner.Slots.Has(s) && owner.Migrating[s] == "" && r.Leftovers[n.ID].Has(s)
}

// settleOwner finds the slot's one owner. It is nil if the slot is blocked, or has nothing in it.
func (r *repairer) settleOwner(s slot.Slot) *topology.Node {
	claimants := slices.DeleteFunc(slices.Clone(r.primaries), func(n *topology.Node) bool { return !n.Slots.Has(s) })
	if len(claimants) == 0 {
		return r.findAdopter(s)
	}
	// Gossip would choose the same winner, and have the losers delete their keys.
	winner := slices.MinFunc(claimants, func(a, b *topology.Node) int {
		return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(a.ID, b.ID))
	})
	for _, n := range claimants {
		if n != winner && r.isSuperseded(n) {
			// A replaced primary that has not heard yet. Its keys are stale, not stranded.
			r.blocked.Add(n.ID, s)
			return nil
		}
	}
	for _, n := range claimants {
		if n != winner {
			r.disown.Add(route{from: n.ID, to: winner.ID}, s)
		}
	}
	return winner
}

// isSuperseded reports whether every slot of n has a claim with a higher epoch.
func (r *repairer) isSuperseded(n *topology.Node) bool {
	left := n.Slots
	for _, other := range r.primaries {
		if other.Epoch > n.Epoch {
			left = left.Minus(other.Slots)
		}
	}
	return left.Empty()
}

func (r *repairer) findAdopter(s slot.Slot) *topology.Node {
	var adopter *topology.Node
	if dead := r.snap.OwnerOf(s); dead != nil && !slices.Contains(r.Abandoned, dead.ID) {
		if adopter = r.liveShard(r.Successors[dead.ID]); adopter == nil {
			r.blocked.Add(dead.ID, s)
			return nil
		}
	} else {
		adopter = r.fullest(s, func(n *topology.Node) bool { return (n.SlotKeys[s] > 0 || n.Importing[s] != "") && !r.isDoubtful(s, n) })
		if adopter == nil && r.fullest(s, func(n *topology.Node) bool { return n.SlotKeys[s] > 0 }) != nil {
			// Owning the slot would bring doubtful keys to life.
			adopter = r.fullest(s, func(n *topology.Node) bool { return r.Strays == KeepStrays || n.SlotKeys[s] == 0 })
		}
	}
	switch {
	case adopter != nil:
		r.adopt.Add(adopter.ID, s)
	case len(r.orphans) > 0:
		r.blocked.Add(r.orphans[0].ID, s)
	default:
		r.empty = append(r.empty, s)
	}
	return adopter
}

func (r *repairer) liveShard(id topology.NodeID) *topology.Node {
	if p := r.snap.PrimaryOf(id); p != nil && p.Live() {
		return p
	}
	return nil
}

// destination is where the slot ends up: forwards if a move has begun, since clients can read
// every key on the way. It is nil if the slot is blocked.
func (r *repairer) destination(s slot.Slot, owner *topology.Node) *topology.Node {
	if !owner.Slots.Has(s) || r.Backwards.Has(s) {
		return owner
	}
	if id := owner.Migrating[s]; id != "" && r.snap.Node(id) != nil {
		if target := r.markedTarget(s, owner); target != nil {
			return target
		}
		if !slices.Contains(r.Abandoned, id) {
			r.blocked.Add(id, s) // the keys that have left the owner may exist only there
			return nil
		}
	}
	return cmp.Or(r.fullest(s, func(n *topology.Node) bool {
		return n.Importing[s] != "" && n.SlotKeys[s] > 0 && !r.isLeftover(s, n, owner) && !r.isDoubtful(s, n)
	}), owner)
}

// markedTarget is the live primary of the shard to which the owner sends the slot's clients, or nil.
func (r *repairer) markedTarget(s slot.Slot, owner *topology.Node) *topology.Node {
	id := owner.Migrating[s]
	return cmp.Or(r.liveShard(id), r.liveShard(r.Successors[id]), r.liveShard(r.inferred[id]))
}

func moves(g slot.Grouping[route]) (out []Move) {
	for key, slots := range g.Each() {
		out = append(out, Move{key.from, key.to, slots})
	}
	return out
}

func holdings(g slot.Grouping[topology.NodeID]) (out []Holding) {
	for id, slots := range g.Each() {
		out = append(out, Holding{id, slots})
	}
	return out
}
