package explorer

func (c *Cluster) feedsReplica(id ID) bool {
	replica := &c.Nodes[id.Peer()]
	return c.leads(id) && replica.Health == Up && !replica.Primary && !replica.unlinked
}

func (c *Cluster) lags(id ID) bool {
	return c.feedsReplica(id) && c.Nodes[id.Peer()].Keys != c.Nodes[id].Keys
}

// replicate brings a primary's replica up to date. A replica that lags is one for which this
// happened earlier, so the model needs no queue.
func (c *Cluster) replicate(id ID) {
	if c.feedsReplica(id) {
		c.Nodes[id.Peer()].Keys = c.Nodes[id].Keys
	}
}

// Replicate brings every replica up to date.
func (c *Cluster) Replicate() {
	for _, id := range IDs {
		c.replicate(id)
	}
}

// relink has a replica catch up on all that it has missed, which on Valkey includes the marks.
func (c *Cluster) relink(replica ID) {
	n, primary := &c.Nodes[replica], &c.Nodes[replica.Peer()]
	n.unlinked = false
	c.hearAll(replica)
	c.replicate(replica.Peer())
	if c.isValkey() {
		n.Migrating, n.Importing = primary.Migrating, primary.Importing
	}
}
