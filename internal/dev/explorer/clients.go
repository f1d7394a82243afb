package explorer

// A client's change waits for the node's replica, so that no loss is the fault of ordinary replication.

// serves reports whether a client that follows redirections can get its answer about a key from a node.
func (c *Cluster) serves(id ID, key Keys) bool {
	if c.primaryOf(id) != id {
		return false
	}
	if c.owns(id) && !c.redirects(id, key) {
		return true
	}
	sender := c.primaryOf(id ^ Target)
	return c.Nodes[id].Importing != Nobody && sender != Nobody && c.redirects(sender, key)
}

// redirects reports whether a node answers ASK.
func (c *Cluster) redirects(id ID, key Keys) bool {
	n := &c.Nodes[id]
	return c.owns(id) && n.Migrating && n.Keys&key == 0
}

// finder is a node on which a client can read the key, or Nobody.
func (c *Cluster) finder(key Keys) ID {
	for _, id := range IDs {
		if c.Nodes[id].Keys&key != 0 && c.serves(id, key) {
			return id
		}
	}
	return Nobody
}

// Write has a client create NewKey on a node. It reports whether the node takes the key.
func (c *Cluster) Write(id ID) bool {
	n := &c.Nodes[id]
	if n.holding || !c.serves(id, NewKey) {
		return false
	}
	n.Keys |= NewKey
	c.replicate(id)
	return true
}

// Delete has a client delete a key on a node. It reports whether the node acknowledges that, which
// it may do without having the key.
func (c *Cluster) Delete(id ID, key Keys) bool {
	n := &c.Nodes[id]
	if n.holding || !c.serves(id, key) {
		return false
	}
	if n.Keys&key != 0 {
		n.Keys &^= key
		c.replicate(id)
	}
	return true
}

// clients is what they have been told.
type clients struct {
	written, deleted Keys
	missed           bool // the node that acknowledged the delete did not have the key
	foundDeleted     bool // a read has returned the deleted key
}

// live is the keys that must exist.
func (c clients) live() Keys { return c.written &^ c.deleted }
