package explorer

import "github.com/ctl/ctl/internal/model/handover"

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
		c.Nodes[id] = Node{Primary: id == Source || id == Target, Owner: Source, Importing: Nobody, epochs: epochs, highest: 2}
	}
	c.Nodes[Source].Keys, c.Nodes[SourceReplica].Keys = OldKey, OldKey
	return c
}

func (c *Cluster) isValkey() bool { return c.servers != handover.Redis }

func (c *Cluster) leads(id ID) bool { return c.Nodes[id].Health == Up && c.Nodes[id].Primary }

func (c *Cluster) owns(id ID) bool { return c.Nodes[id].Owner == id }

func (c *Cluster) feedsReplica(id ID) bool {
	replica := &c.Nodes[id.Peer()]
	return c.leads(id) && replica.Health == Up && !replica.Primary
}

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

// replicate brings a primary's replica up to date. A replica that lags is one for which this
// happened earlier, so the model needs no queue.
func (c *Cluster) replicate(id ID) {
	if c.feedsReplica(id) {
		c.Nodes[id.Peer()].Keys = c.Nodes[id].Keys
	}
}

func (c *Cluster) lags(id ID) bool {
	return c.feedsReplica(id) && c.Nodes[id.Peer()].Keys != c.Nodes[id].Keys
}

// Write has a client create NewKey on a node, and wait for its replica, so that no loss is the
// fault of ordinary replication. It reports whether the node takes the key.
func (c *Cluster) Write(id ID) bool {
	n := &c.Nodes[id]
	sender := c.primaryOf(id ^ Target)
	asked := n.Importing != Nobody && sender != Nobody && c.Nodes[sender].Migrating
	accepted := c.primaryOf(id) == id && !n.holding && (asked || (c.owns(id) && !n.Migrating))
	if accepted {
		n.Keys |= NewKey
		c.replicate(id)
	}
	return accepted
}

// Stop crashes or freezes a node.
func (c *Cluster) Stop(id ID) { c.Nodes[id].Health = Stopped }

// Restart starts a crashed node with what it had.
func (c *Cluster) Restart(id ID) {
	c.Nodes[id].Health = Up
	c.earlierBroadcast = false
	if c.isValkey() {
		c.trim(id)
	}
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
	n.Primary, c.Nodes[id.Peer()].replaced = true, true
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
