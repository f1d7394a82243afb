// Package topology describes a cluster as its nodes report it. It does no I/O.
package topology

import (
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
)

// NodeID is a node's 40 hex digits.
type NodeID string

// Valid reports whether id has the form of a node id. A snapshot asks this of every line of every
// view, which is too often for a regular expression.
func (id NodeID) Valid() bool {
	const digits = 40
	return len(id) == digits && strings.Trim(string(id), "0123456789abcdef") == ""
}

// Short is the prefix shown in tables.
func (id NodeID) Short() string { return string(id[:min(len(id), 8)]) }

// Epoch is a configuration epoch: of two claims on a slot, the one with the higher epoch wins.
type Epoch uint64

// UnixMilli is a time on a server's clock.
type UnixMilli uint64

// Flag is a word in the flags column of CLUSTER NODES.
type Flag string

// The flags that ctl acts on. Others are kept as they come.
const (
	FlagMyself     Flag = "myself"
	FlagPrimary    Flag = "master"
	FlagReplica    Flag = "slave"
	FlagSuspected  Flag = "fail?"
	FlagFailed     Flag = "fail"
	FlagHandshake  Flag = "handshake"
	FlagNoFailover Flag = "nofailover"
	FlagNoAddr     Flag = "noaddr"
)

// Member is one line of CLUSTER NODES.
type Member struct {
	ID        NodeID
	Addr      Addr
	Bus       int
	Hostname  string
	Zone      string
	Flags     []Flag
	Primary   NodeID // of a replica
	Epoch     Epoch
	Answering bool // the observer has a link to it, and no ping outstanding
	Connected bool
	// PingSent is when the oldest unanswered ping left. Either time is 0 if there is none.
	PingSent, PongReceived UnixMilli
	Slots                  slot.Set
	// A node shows these marks only on its own line.
	Migrating, Importing map[slot.Slot]NodeID
}

// Has reports whether the member carries the flag.
func (m *Member) Has(f Flag) bool { return slices.Contains(m.Flags, f) }

// IsPrimary reports whether the member is a primary, with or without slots.
func (m *Member) IsPrimary() bool { return m.Has(FlagPrimary) }

// IsReplica reports whether the member is a replica.
func (m *Member) IsReplica() bool { return m.Has(FlagReplica) }

// Failing reports whether the observer has lost touch with the member.
func (m *Member) Failing() bool {
	return m.Has(FlagFailed) || m.Has(FlagSuspected) || m.Has(FlagNoAddr)
}

// Marked is the slots that the member has open in either direction.
func (m *Member) Marked() slot.Set { return slot.KeysOf(m.Migrating).Union(slot.KeysOf(m.Importing)) }

// View is the cluster as one node sees it.
type View struct {
	Self    NodeID
	Members []*Member
	byID    map[NodeID]*Member
}

// Member finds a member by id, or is nil.
func (v *View) Member(id NodeID) *Member { return v.byID[id] }

// Me is the observer's own line. It is nil only for a pasted listing that has none.
func (v *View) Me() *Member { return v.byID[v.Self] }

// Knows reports whether the observer counts id as a full member.
func (v *View) Knows(id NodeID) bool {
	m := v.byID[id]
	return m != nil && !m.Has(FlagHandshake)
}

// Sees reports whether the observer knows n and where it is, and has not lost touch with it.
func (v *View) Sees(n *Node) bool {
	m := v.byID[n.ID]
	return v.Knows(n.ID) && (m.Answering || (!m.Failing() && m.Addr == n.Addr))
}

// SlotsOf is the slots that the observer credits to id.
func (v *View) SlotsOf(id NodeID) slot.Set {
	if m := v.byID[id]; m != nil {
		return m.Slots
	}
	return slot.Set{}
}
