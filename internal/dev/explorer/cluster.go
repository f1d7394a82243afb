package explorer

import (
	"math/bits"

	"github.com/ctl/ctl/internal/model/handover"
)

// ID names a node by the role that it starts with.
type ID uint8

// The nodes. Each shard also has other slots, which never move.
const (
	Source ID = iota
	SourceReplica
	Target
	TargetReplica
	Nobody
)

// IDs is every node.
var IDs = [...]ID{Source, SourceReplica, Target, TargetReplica}

func (id ID) String() string {
	return [...]string{"the source", "the source's replica", "the target", "the target's replica", "nobody"}[id]
}

// Peer is the other node of the shard.
func (id ID) Peer() ID { return id ^ 1 }

func (id ID) sharesShard(other ID) bool { return id/2 == other/2 }

// Keys is a set of the slot's keys.
type Keys uint8

// The keys.
const (
	OldKey Keys = 1 << iota // there from the start
	NewKey                  // written by a client at some point
)

func (k Keys) String() string { return [...]string{"no key", "key a", "key b", "keys a and b"}[k] }

func (k Keys) count() int64 { return int64(bits.OnesCount8(uint8(k))) }

// Health is whether a node takes part.
type Health uint8

// The states of health.
const (
	Up Health = iota
	// Stopped is crashed, with its configuration and keys on disk, or frozen. Others cannot tell which.
	Stopped
	// Departed is a replaced primary that has become a replica in the other shard.
	Departed
)

type epoch uint8

// Node is one server, as far as the slot is concerned.
type Node struct {
	Health    Health
	Primary   bool
	Owner     ID // in its own view
	Migrating bool
	Importing ID // from whom
	Keys      Keys

	epochs    [len(IDs)]epoch // each node's, as last heard
	highest   epoch
	unclaimed bool // the owner was last heard not to claim the slot, so any claim will do
	holding   bool // holds writes for a manual failover
	replaced  bool // its replica has been elected, though it may not know
	slotOnly  bool // it has lost its other slots to its successor
	unlinked  bool // a replica that gets nothing from its primary, though it may hear gossip
	restarted bool // a source that may have loaded old files
}

// Cluster is a model of four servers. It is a comparable value.
type Cluster struct {
	Nodes   [len(IDs)]Node
	servers handover.Servers
	// broadcast says which nodes the broadcast of a claim has yet to reach.
	broadcast [len(IDs)]bool
	// earlierBroadcast is one for another slot of the window, still on its way to the source.
	earlierBroadcast bool
}

// NewCluster has OldKey in a slot of the source. One of the primaries has the highest epoch.
func NewCluster(servers handover.Servers, highest ID) Cluster {
	c := Cluster{servers: servers}
	epochs := [...]epoch{Source: 1, Target: 1, TargetReplica: 0}
	epochs[highest] = 2
	for _, id := range IDs {
		primary := id == Source || id == Target
		c.Nodes[id] = Node{Primary: primary, Owner: Source, Importing: Nobody, epochs: epochs, highest: 2}
	}
	c.Nodes[Source].Keys, c.Nodes[SourceReplica].Keys = OldKey, OldKey
	return c
}

func (c *Cluster) isValkey() bool { return c.servers != handover.Redis }

func (c *Cluster) leads(id ID) bool { return c.Nodes[id].Health == Up && c.Nodes[id].Primary }

func (c *Cluster) owns(id ID) bool { return c.Nodes[id].Owner == id }

// primaryOf is the node that clients of a shard use, or Nobody.
func (c *Cluster) primaryOf(shard ID) ID {
	for _, id := range [...]ID{shard, shard.Peer()} {
		if c.leads(id) && !c.Nodes[id].replaced {
			return id
		}
	}
	return Nobody
}

func (n *Node) assign(owner ID) { n.Owner, n.unclaimed = owner, false }

func (c *Cluster) raiseEpoch(id ID) {
	n := &c.Nodes[id]
	n.highest++
	n.epochs[id] = n.highest
}

// bumpEpoch does nothing on a node that has the highest epoch it knows of.
func (c *Cluster) bumpEpoch(id ID) (raised bool) {
	if raised = c.Nodes[id].epochs[id] != c.Nodes[id].highest; raised {
		c.raiseEpoch(id)
	}
	return raised
}

// Stop crashes or freezes a node.
func (c *Cluster) Stop(id ID) {
	n := &c.Nodes[id]
	n.Health = Stopped
	n.unlinked = !n.Primary
}

// Restart starts a crashed node with what it had.
func (c *Cluster) Restart(id ID) {
	n := &c.Nodes[id]
	n.Health = Up
	if !n.Primary {
		return
	}
	n.restarted = id == Source
	c.earlierBroadcast = false
	if c.isValkey() {
		c.trim(id)
	}
}

// restartWith starts a crashed primary from files that still have some keys which it had sent away.
func (c *Cluster) restartWith(id ID, old Keys) {
	n := &c.Nodes[id]
	n.Keys |= old
	c.Restart(id)
	if !c.isValkey() && !c.owns(id) { // Redis before 8 opens the slot of any key that it should not have
		n.Importing = n.Owner
	}
	c.hearAll(id) // it serves no client for its first two seconds
}

func (c *Cluster) trim(id ID) {
	if n := &c.Nodes[id]; !c.owns(id) && n.Importing == Nobody {
		n.Keys = 0
	}
}

// ClearMarks is SETSLOT STABLE.
func (c *Cluster) ClearMarks(id ID) {
	c.Nodes[id].Migrating, c.Nodes[id].Importing = false, Nobody
	if c.isValkey() && c.feedsReplica(id) {
		c.replicate(id)
		c.ClearMarks(id.Peer())
	}
}

// Hold begins a manual failover. The primary's answer to its replica is also gossip.
func (c *Cluster) Hold(id ID) {
	c.Nodes[id].holding = true
	c.replicate(id)
	c.hear(id, id.Peer())
}

// Promote has a replica win an election. It takes the slots that it believes its primary to have.
func (c *Cluster) Promote(id ID) {
	n := &c.Nodes[id]
	n.Primary, n.unlinked = true, false
	c.Nodes[id.Peer()].replaced = true
	if id == TargetReplica { // voters grant no epoch that they know to be taken
		n.highest = max(n.highest, c.Nodes[Source].highest, c.Nodes[SourceReplica].highest)
	}
	c.raiseEpoch(id)
	if n.Owner == id.Peer() {
		n.assign(id)
	}
	if c.servers == handover.ValkeyThatTrims {
		c.trim(id)
	}
}
