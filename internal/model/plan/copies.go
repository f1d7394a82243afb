package plan

// Copy is what is known of a key on the target of an open slot, which a MIGRATE left on the source.
type Copy struct {
	Exists, SourceHasKey bool
	// GoneMeansDeleted says that only a client can have taken the key from the source since.
	GoneMeansDeleted bool
	IsAsSent         bool // it has the value that the source had then
	NoClientWrote    bool // to the target's open slots, since then
}

// Fate is what becomes of it.
type Fate struct {
	Drop bool
	// InDoubt means that a client may have written it, or built on it.
	InDoubt bool
}

// JudgeCopy drops a copy unless it may be a client's own work.
func JudgeCopy(c Copy) Fate {
	switch {
	case !c.Exists:
		return Fate{}
	case c.SourceHasKey: // so no client has been sent to the copy
		return Fate{Drop: true}
	case !c.GoneMeansDeleted:
		return Fate{InDoubt: true}
	case c.NoClientWrote:
		return Fate{Drop: true}
	}
	return Fate{Drop: c.IsAsSent, InDoubt: true}
}
