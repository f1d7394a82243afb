package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
)

// FaultKind is why a node gave no view.
type FaultKind int

// The kinds of fault.
const (
	Down      FaultKind = iota // the connection failed, or the node has no address
	Frozen                     // no reply in time
	Loading                    // it is reading its data from disk
	LockedOut                  // it refused the credentials, or its certificate is not trusted
	Replaced                   // something else answers at its address
)

// Fault is why a node gave no view, with the detail as a sentence about the node.
type Fault struct {
	Kind   FaultKind
	Detail string
	// Unanswered is how long a node that TimedOut had kept ctl waiting when the views were read.
	TimedOut   bool
	Unanswered time.Duration
	// WasReset is true if a node that is in no cluster has Replaced it. Its peers notice that late.
	WasReset bool
}

// Node is a member as it describes itself or, when it has a Fault, as its peers describe it.
type Node struct {
	Member
	Dial    Addr   // where ctl reaches it, before the AddrMap is applied
	Aliases []Addr // other addresses that lead ctl to it
	IP      string // what Dial resolved to; empty if a proxy or a map hides that
	LocalIP string // its own end of ctl's connection, if it NeedsLocalIP
	View    *View  // nil with a Fault, and in an offline snapshot
	Fault   *Fault
	Hearsay Hearsay // with a Fault
	Facts
}

// Live reports whether the node answered or, offline, is not flagged as failing.
func (n *Node) Live() bool { return n.Fault == nil }

// InSync reports whether n is a live replica that follows its primary's writes.
func (n *Node) InSync() bool { return n.Live() && n.IsReplica() && n.Replication.LinkUp }

// Foreign is the slots in which n holds keys without being their owner.
func (n *Node) Foreign() slot.Set { return slot.KeysOf(n.SlotKeys).Minus(n.Slots) }

// KeysIn counts the keys that n holds in the slots.
func (n *Node) KeysIn(slots slot.Set) (keys int64) {
	for s := range slots.Each() {
		keys += n.SlotKeys[s]
	}
	return keys
}

func (n *Node) String() string {
	if n.Addr.Known() {
		return n.Addr.String()
	}
	return n.ID.Short()
}

// IDs lists the nodes' ids.
func IDs(nodes []*Node) []NodeID {
	ids := make([]NodeID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}

// IsAt reports whether addr is one of the ways to write the node's address.
func (n *Node) IsAt(addr Addr) bool {
	isAlias := slices.ContainsFunc(n.Aliases, func(alias Addr) bool { return sameEndpoint(alias, addr) })
	return addr == n.Dial || isAlias || (addr.Port == n.Addr.Port && n.IsOn(addr.Host))
}

// IsReachedOn reports whether host is in an address that leads ctl to the node.
func (n *Node) IsReachedOn(host string) bool {
	return n.Dial.Host == host || slices.ContainsFunc(n.Aliases, func(alias Addr) bool { return alias.Host == host })
}

// IsOn reports whether host is one of the ways to write the node's host.
func (n *Node) IsOn(host string) bool {
	loopback := n.Addr.Host == "127.0.0.1" || n.Addr.Host == "::1"
	return host != "" && (host == n.Addr.Host || strings.EqualFold(host, n.Hostname) || (host == "localhost" && loopback))
}
