package topology

import (
	"cmp"
	"net/netip"
)

// A node has three kinds of address, and only this file turns one into another:
//
//   - the announced one, Member.Addr, which listings give to clients and by which ctl names the node;
//   - the peer one, a PeerAddr, at which other nodes reach it for MIGRATE and MEET;
//   - the dialled one, Node.Dial, to which ctl connects.

// PeerAddr is where one node reaches another. ctl passes it on in commands, and never dials it.
type PeerAddr Addr

func (a PeerAddr) String() string { return Addr(a).String() }

// DialAddr is where ctl connects to a member that it knows only from a listing.
func DialAddr(m *Member) Addr { return m.Addr }

// MigrateAddr is the target as the source knows it. Listings give the port that matches ctl's own
// connection, while MIGRATE uses TLS exactly if the cluster bus does.
func MigrateAddr(from, to *Node, ctlUsesTLS bool) PeerAddr {
	addr := PeerAddr(to.Addr)
	if from.View.Sees(to) {
		addr = PeerAddr(from.View.Member(to.ID).Addr)
	}
	switch bus := from.Settings[TLSCluster]; {
	case bus == "yes" && !ctlUsesTLS:
		addr.Port = int(to.Settings.Int(TLSPort, int64(addr.Port)))
	case bus == "no" && ctlUsesTLS:
		addr.Port = int(to.Settings.Int(PlainPort, int64(addr.Port)))
	}
	return addr
}

// UnusedPeerAddr fills the place of the target in a MIGRATE of a missing key, which connects to nothing.
func UnusedPeerAddr(dialled Addr) PeerAddr { return PeerAddr(dialled) }

// MeetAddr is where another node is told to meet n.
func MeetAddr(n *Node) PeerAddr {
	addr := PeerAddr(n.Addr)
	if _, err := netip.ParseAddr(addr.Host); err != nil {
		addr.Host = n.IP // MEET takes no names
	}
	return addr
}

// adoptPeersAddress prefers the address at which peers reach n. Its own line has no IP before its
// first MEET, and keeps an old one after a restart elsewhere.
func (n *Node) adoptPeersAddress(answered []*Node) {
	for _, peer := range answered {
		if m := peer.View.Member(n.ID); peer != n && m != nil && m.Answering && !m.Has(FlagHandshake) && m.Addr.Known() {
			n.Addr = m.Addr
			return
		}
	}
	n.Addr = Addr{cmp.Or(n.Settings[AnnounceIP], n.IP, n.Dial.Host), cmp.Or(n.Addr.Port, n.Dial.Port)}
}
