package explorer

import "github.com/ctl/ctl/internal/model/handover"

// Command is a request that changes a server, with the ends that ctl believes the move to have.
type Command struct {
	Request        handover.Request
	Source, Target ID
	Keys           Keys // for CopyKeys
}

// Receiver is the node that ctl sends it to.
func (m Command) Receiver() ID {
	if m.isClaim() || m.Request == handover.MarkTarget || m.Request == handover.OutrankTarget {
		return m.Target
	}
	return m.Source
}

func (m Command) isClaim() bool { return isClaim(m.Request) }

func isClaim(r handover.Request) bool {
	return r == handover.Claim || r == handover.ClaimBehindWrite || r == handover.ClaimInTransaction
}

// matters is false for a command whose late arrival could change neither keys nor owners.
func (m Command) matters() bool { return m.isSetSlot() || m.isClaim() || m.Keys != 0 }

func (m Command) isSetSlot() bool {
	switch m.Request {
	case handover.MarkTarget, handover.MarkSource, handover.Claim, handover.ClaimBehindWrite, handover.TellSource:
		return true
	}
	return false
}

// Holds reports whether a manual failover makes the command wait.
func (c *Cluster) Holds(m Command) bool {
	held := c.Nodes[m.Receiver()].holding
	switch {
	case m.Request == handover.CopyKeys:
		return m.Keys != 0 && (held || c.Nodes[m.Target].holding)
	case m.Request == handover.OutrankTarget:
		return false
	case m.isSetSlot() && m.Request != handover.ClaimBehindWrite:
		return held && c.isValkey()
	}
	return held
}

func (c *Cluster) accepts(m Command) bool {
	source, target := &c.Nodes[m.Source], &c.Nodes[m.Target]
	if m.Request == handover.CopyKeys && m.Keys == 0 {
		return true
	}
	if !c.leads(m.Receiver()) {
		return false
	}
	switch m.Request {
	case handover.MarkTarget:
		return !c.owns(m.Target)
	case handover.MarkSource, handover.ProbeSource:
		return c.owns(m.Source)
	case handover.CopyKeys:
		return c.owns(m.Source) && c.leads(m.Target) && (target.Importing != Nobody || c.owns(m.Target))
	case handover.ClaimInTransaction:
		return target.Importing != Nobody || c.owns(m.Target)
	case handover.TellSource:
		return !c.owns(m.Source) || source.Keys == 0
	}
	return true
}

// reachesReplicaFirst is true of Valkey's SETSLOT, which the primary runs once its replica has.
func (c *Cluster) reachesReplicaFirst(m Command) bool {
	return c.isValkey() && m.isSetSlot() && c.feedsReplica(m.Receiver()) && c.accepts(m)
}

func (c *Cluster) runOnReplica(m Command) {
	c.replicate(m.Receiver())
	c.setSlot(m, m.Receiver().Peer())
}

// Run carries out a command that is not held, and reports whether it was accepted.
func (c *Cluster) Run(m Command) bool {
	if c.reachesReplicaFirst(m) {
		c.runOnReplica(m)
	}
	return c.runOnPrimary(m)
}

func (c *Cluster) runOnPrimary(m Command) bool {
	if !c.accepts(m) {
		return false
	}
	source, target := &c.Nodes[m.Source], &c.Nodes[m.Target]
	switch {
	case m.isSetSlot():
		c.setSlot(m, m.Receiver())
	case m.Request == handover.CopyKeys:
		target.Keys |= source.Keys & m.Keys
		source.Keys &^= m.Keys
	case m.Request == handover.OutrankTarget:
		target.highest = max(target.highest, target.epochs[m.Target]+1)
	case m.Request == handover.ClaimInTransaction:
		target.Importing = Nobody
		target.assign(m.Target)
		if c.bumpEpoch(m.Target) {
			c.announce(m.Target)
		}
	}
	return true
}

func (c *Cluster) setSlot(m Command, id ID) {
	n := &c.Nodes[id]
	switch m.Request {
	case handover.MarkTarget:
		n.Importing = m.Source
	case handover.MarkSource:
		n.Migrating = true
	case handover.TellSource:
		n.Migrating = n.Migrating && n.Keys != 0
		n.assign(m.Target)
	default:
		imported := n.Importing != Nobody
		n.Importing = Nobody
		n.assign(m.Target)
		if imported && id == m.Target {
			c.bumpEpoch(id)
			c.announce(id)
			c.earlierBroadcast = !c.isValkey() && id == Target && c.leads(Source)
		}
	}
}

func (c *Cluster) announce(from ID) {
	for _, id := range IDs {
		c.broadcast[id] = id != from && c.Nodes[id].Health == Up
	}
}
