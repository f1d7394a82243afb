package explorer

// hear delivers a heartbeat. Gossip is late by not being delivered for any number of steps.
func (c *Cluster) hear(from, to ID) {
	sender, n := &c.Nodes[from], &c.Nodes[to]
	if from == to || sender.Health != Up || n.Health != Up {
		return
	}
	if !sender.Primary {
		// Any other node learns of a failover from the successor's claim.
		if n.Owner == from && c.ignoresClaims(to) {
			n.assign(from.Peer())
		}
		return
	}
	n.highest, n.epochs[from] = max(n.highest, sender.highest), sender.epochs[from]
	if c.earlierBroadcast && from == Target && to == Source {
		c.earlierBroadcast = false
		c.hearNoClaim(from, to)
		return
	}
	if c.owns(from) {
		c.broadcast[to] = c.broadcast[to] && !from.sharesShard(Target)
		c.hearClaim(from, to)
	} else {
		c.hearNoClaim(from, to)
	}
	switch {
	case !n.Primary || n.Health != Up:
	case n.epochs[to] == n.epochs[from]: // the lower id raises its epoch, and either may be the lower
		c.raiseEpoch(to)
	case n.epochs[to] < n.epochs[from] && from == to.Peer():
		c.stepDown(to)
	}
}

func (c *Cluster) ignoresClaims(id ID) bool { return !c.isValkey() && c.Nodes[id].Importing != Nobody }

func (c *Cluster) hearClaim(from, to ID) {
	n := &c.Nodes[to]
	if n.Owner == from {
		// Redis 7.2 and 7.4 skip a heartbeat that agrees with their table, and stay in doubt.
		n.unclaimed = n.unclaimed && !c.isValkey()
		return
	}
	if c.ignoresClaims(to) || !n.unclaimed && n.epochs[n.Owner] >= n.epochs[from] {
		return
	}
	if c.owns(to) && from != to.Peer() {
		n.Keys = 0
		if n.slotOnly {
			n.Health = Departed
		}
	}
	n.assign(from)
	if !c.isValkey() {
		return
	}
	n.Migrating = n.Migrating && from == to.Peer()
	if n.Importing.sharesShard(from) {
		n.Importing = from
	} else {
		n.Importing = Nobody
	}
}

func (c *Cluster) hearNoClaim(from, to ID) {
	n := &c.Nodes[to]
	n.unclaimed = n.unclaimed || n.Owner == from
	if c.isValkey() && n.Primary && n.Importing == from { // it takes a slot that its source has let go
		n.Importing = Nobody
		if !c.owns(to) {
			n.assign(to)
			c.bumpEpoch(to)
		}
	}
}

// stepDown gives a primary's other slots to its peer. It becomes a replica if that leaves it none.
func (c *Cluster) stepDown(id ID) {
	n, successor := &c.Nodes[id], &c.Nodes[id.Peer()]
	n.holding, successor.holding = false, false // the failover is over, whichever has won
	if n.slotOnly = c.owns(id); n.slotOnly {
		return
	}
	n.Primary, n.Keys = false, successor.Keys
	n.Migrating, n.Importing = false, Nobody
	if c.isValkey() {
		n.Migrating, n.Importing = successor.Migrating, successor.Importing
	}
}

// Gossip delivers heartbeats until they change nothing.
func (c *Cluster) Gossip() {
	for before := (Cluster{}); before != *c; {
		before = *c
		for _, from := range IDs {
			for _, to := range IDs {
				c.hear(from, to)
			}
		}
	}
}

// hearAll has one node hear all that there is.
func (c *Cluster) hearAll(id ID) {
	for before := (Node{}); before != c.Nodes[id]; {
		before = c.Nodes[id]
		for _, from := range IDs {
			c.hear(from, id)
		}
	}
}

// isQuiet reports whether gossip has nothing more to tell anyone, and no failover is under way.
func (c *Cluster) isQuiet() bool {
	for _, id := range IDs {
		if c.Nodes[id].holding {
			return false
		}
	}
	later := *c
	for _, from := range IDs {
		for _, to := range IDs {
			later.hear(from, to)
		}
		if later != *c {
			return false
		}
	}
	return true
}
