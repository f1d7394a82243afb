package explorer

// Violation is a broken invariant.
type Violation string

// The violations.
const (
	KeyLost        Violation = "a key is lost"
	NoLastingOwner Violation = "the slot does not end with one owner, in the target's shard, that every node knows"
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
	switch {
	case held != w.written:
		return KeyLost
	case !w.nodeFault && target.Owner == Source && (source.Owner == Target || source.Migrating && target.Importing == Nobody):
		return ClientsBounced
	}
	return ""
}

// finalViolation checks a state in which nothing more is bound to happen.
func (w *world) finalViolation() Violation {
	c := &w.cluster
	owner := c.primaryOf(Target)
	if owner == Nobody || w.ctl.request != 0 {
		return NoLastingOwner
	}
	for _, n := range c.Nodes {
		if n.Health == Up && n.Owner != owner {
			return NoLastingOwner
		}
	}
	if c.Nodes[owner].Keys != w.written {
		return KeyLost
	}
	for _, n := range c.Nodes {
		if n.Health == Up && n.unclaimed {
			return OwnerInDoubt
		}
	}
	return ""
}
