package explorer

import (
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

const movingSlot slot.Slot = 0

// otherSlots is those of a shard that never move.
func otherSlots(id ID) slot.Set {
	if id.sharesShard(Source) {
		return slot.Span(movingSlot+1, slot.Count/2-1)
	}
	return slot.Span(slot.Count/2, slot.Count-1)
}

var nodeIDs = [...]topology.NodeID{"source", "source-replica", "target", "target-replica"}

func idOf(id topology.NodeID) ID { return ID(slices.Index(nodeIDs[:], id)) }

// sight is all that a round's decision depends on. Many worlds look the same to ctl.
type sight struct {
	nodes                               [len(IDs)]Node
	valkey                              bool
	confirmed, inDoubt, gaveUpOnReplica bool
}

func (w *world) sight() sight {
	v := sight{
		valkey:          w.cluster.isValkey(),
		confirmed:       w.run.confirmed,
		inDoubt:         w.run.inDoubt,
		gaveUpOnReplica: w.run.gaveUpOnReplica,
	}
	for _, id := range IDs {
		v.nodes[id] = w.cluster.visible(id)
	}
	return v
}

// visible leaves out of a node whatever ctl cannot see, or does not go by.
func (c *Cluster) visible(id ID) Node {
	n := &c.Nodes[id]
	seen := Node{Health: n.Health, Primary: n.Primary, Owner: Nobody, Importing: Nobody}
	if n.Health != Up {
		return seen
	}
	seen.Migrating, seen.Importing, seen.unlinked = n.Migrating, n.Importing, n.unlinked
	if n.Owner == id || n.Importing != Nobody || c.Nodes[n.Owner].Health != Up {
		seen.Owner = n.Owner
	}
	if !n.Primary {
		return seen
	}
	seen.Keys, seen.slotOnly = n.Keys, n.slotOnly
	seen.restarted = n.restarted
	for _, other := range IDs { // only the order of epochs counts
		if c.leads(other) && c.Nodes[other].epochs[other] < n.epochs[id] {
			seen.epochs[id]++
		}
	}
	return seen
}

func (v *sight) leads(id ID) bool { return v.nodes[id].Health == Up && v.nodes[id].Primary }

// snapshot is what discover would assemble. A Departed node is left out, as it plays no more part.
func (v *sight) snapshot() *topology.Snapshot {
	var nodes []*topology.Node
	for _, id := range IDs {
		switch v.nodes[id].Health {
		case Up:
			nodes = append(nodes, v.ownAccount(id))
		case Stopped:
			nodes = append(nodes, v.hearsay(id))
		}
	}
	return topology.NewSnapshot(nodes)
}

func (v *sight) member(id ID) topology.Member {
	m := topology.Member{ID: nodeIDs[id], Flags: []topology.Flag{topology.FlagPrimary}}
	if !v.nodes[id].Primary {
		m.Flags, m.Primary = []topology.Flag{topology.FlagReplica}, nodeIDs[id.Peer()]
	}
	return m
}

// ownAccount has no statistics of commands, so any stray that the run cannot vouch for is doubtful.
func (v *sight) ownAccount(id ID) *topology.Node {
	n := v.nodes[id]
	account := &topology.Node{Member: v.member(id)}
	account.Epoch = topology.Epoch(n.epochs[id])
	account.Replication.LinkUp = !n.Primary && !n.unlinked && v.leads(id.Peer())
	account.Server.Flavor = topology.Redis
	if v.valkey {
		account.Server.Flavor = topology.Valkey
	}
	if n.Primary && !n.slotOnly {
		account.Slots = otherSlots(id)
	}
	if n.Primary && n.Owner == id {
		account.Slots = account.Slots.Union(slot.Of(movingSlot))
	}
	if n.Migrating {
		account.Migrating = map[slot.Slot]topology.NodeID{movingSlot: nodeIDs[Target]}
	}
	if n.Importing != Nobody {
		account.Importing = map[slot.Slot]topology.NodeID{movingSlot: nodeIDs[n.Importing]}
	}
	if n.Keys != 0 {
		account.SlotKeys = map[slot.Slot]int64{movingSlot: n.Keys.count()}
	}
	return account
}

// hearsay credits a dead primary with the slots that some node gives it, and that no live one claims.
func (v *sight) hearsay(id ID) *topology.Node {
	dead := &topology.Node{Member: v.member(id), Fault: &topology.Fault{}}
	if !dead.IsPrimary() {
		return dead
	}
	if !v.leads(id.Peer()) {
		dead.Slots = otherSlots(id)
	}
	var credited, claimed bool
	for _, other := range IDs {
		credited = credited || v.nodes[other].Owner == id
		claimed = claimed || v.leads(other) && v.nodes[other].Owner == other
	}
	if credited && !claimed {
		dead.Slots = dead.Slots.Union(slot.Of(movingSlot))
	}
	return dead
}
