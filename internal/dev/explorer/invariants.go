package explorer

// Violation is a broken invariant.
type Violation string

// The violations.
const (
	KeyLost        Violation = "a key is lost"
	KeyRevived     Violation = "a deleted key comes back"
	DeleteMissed   Violation = "an acknowledged delete misses its key"
	NoLastingOwner Violation = "the slot does not end with one owner, in the target's shard, that every node knows"
	OwnerLapsed    Violation = "the slot has no owner until ctl gives it one"
	ShardTakenBack Violation = "a replaced primary takes its shard back"
	OwnerInDoubt   Violation = "a node takes the slot for unclaimed, and would give it to any claimant"
	ClientsBounced Violation = "two healthy nodes send clients to each other"
	NeverFinishes  Violation = "ctl starts over for ever"
)

// violation checks what must hold in every state.
func (w *world) violation() Violation {
	c := &w.cluster
	var held Keys
	for _, id := range IDs {
		held |= c.Nodes[id].Keys
		if c.Nodes[id].replaced && c.Nodes[id].Primary && !c.Nodes[id.Peer()].Primary {
			return ShardTakenBack
		}
	}
	source, target := &c.Nodes[Source], &c.Nodes[Target]
	sendsAway := source.Owner == Target || source.Migrating && target.Importing == Nobody
	// A source's mark that arrives after a round has cleared the target's is mended by the next round.
	undisturbed := !w.nodeFault && w.triggers&markCameLate == 0
	switch {
	case w.clients.live()&^held != 0:
		return KeyLost
	case undisturbed && target.Owner == Source && sendsAway:
		return ClientsBounced
	case w.clients.foundDeleted && w.clients.missed:
		return DeleteMissed
	case w.clients.foundDeleted:
		return KeyRevived
	}
	return ""
}

// finalViolation checks a state in which nothing more is bound to happen. A deleted key that is
// still there shows in the next state, when a client reads it.
func (w *world) finalViolation() Violation {
	c := &w.cluster
	owner := c.primaryOf(Target)
	if w.run.gaveUpOnReplica && owner != Nobody && !c.owns(owner) { // the run opens no slot after that
		owner = c.primaryOf(Source)
	}
	if owner == Nobody || w.ctl.request != 0 {
		return NoLastingOwner
	}
	for _, n := range c.Nodes {
		if n.Health == Up && n.Owner != owner {
			return NoLastingOwner
		}
	}
	if w.clients.live()&^c.Nodes[owner].Keys != 0 {
		return KeyLost
	}
	for _, n := range c.Nodes {
		if n.Health == Up && n.unclaimed {
			return OwnerInDoubt
		}
	}
	switch {
	case w.triggers&adopted != 0:
		return OwnerLapsed
	case w.run.exit == running && c.outranksItsHeir(owner.Peer()):
		return ShardTakenBack // all of it but the slot, and ctl waits in vain for the heir to step down
	case w.run.exit == running:
		return NeverFinishes
	}
	return ""
}

// outranksItsHeir is true of a replaced primary that has raised its epoch above its successor's.
func (c *Cluster) outranksItsHeir(id ID) bool {
	n := &c.Nodes[id]
	return n.replaced && n.Primary && n.epochs[id] > c.Nodes[id.Peer()].epochs[id.Peer()]
}
