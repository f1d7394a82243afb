package topology

import (
	"cmp"
	"net/netip"
	"strings"
)

// A node has three kinds of address, and only this file turns one into another:
//
//   - the announced one, Member.Addr, which listings give to clients and by which ctl names the node;
//   - the peer one, a PeerAddr, at which other nodes reach it for MIGRATE and MEET;
//   - the dialled one, to which ctl connects: Node.Dial, after the AddrMap has been applied to it.

// PeerAddr is where one node reaches another. ctl passes it on in commands, and never dials it.
type PeerAddr Addr

func (a PeerAddr) String() string { return Addr(a).String() }

// DialAddr is where ctl connects to a member that it knows only from a listing.
func DialAddr(m *Member) Addr { return m.Addr }

// Dialled is where the socket for addr goes. A mapping of host and port beats one of the whole host.
func (m AddrMap) Dialled(addr Addr) Addr {
	if to, ok := m.find(addr); ok {
		return Addr{to.Host, cmp.Or(to.Port, addr.Port)}
	}
	return addr
}

// SetsPort reports whether the map names the very port to dial for addr.
func (m AddrMap) SetsPort(addr Addr) bool {
	to, _ := m.find(addr)
	return to.Port != 0
}

func (m AddrMap) find(addr Addr) (dialled Addr, ok bool) {
	for _, port := range []int{addr.Port, 0} {
		for _, entry := range m {
			if entry.Announced.Port == port && strings.EqualFold(entry.Announced.Host, addr.Host) {
				return entry.Dialled, true
			}
		}
	}
	return Addr{}, false
}

// Announced is the announced form of an address that was given in either form. It is not Known if
// several announced addresses lead there.
func (m AddrMap) Announced(addr Addr) (announced Addr, isMapped bool) {
	if _, ok := m.find(addr); ok {
		return addr, true
	}
	for _, entry := range m {
		candidate := Addr{entry.Announced.Host, cmp.Or(entry.Announced.Port, addr.Port)}
		if !sameEndpoint(m.Dialled(candidate), addr) {
			continue
		}
		if isMapped && candidate != announced {
			return Addr{}, true
		}
		announced, isMapped = candidate, true
	}
	return cmp.Or(announced, addr), isMapped
}

func sameEndpoint(a, b Addr) bool {
	spell := func(host string) string {
		if host = strings.ToLower(host); host == "localhost" {
			return "127.0.0.1"
		}
		return host
	}
	return a.Port == b.Port && spell(a.Host) == spell(b.Host)
}

// LikelyTLSPorts is empty unless n lists plain ports even to a client with TLS, as 6.2 and 7.0 do on
// a plain bus. A member with n's plain port is then likely to have n's TLS port; any other gets 0.
func LikelyTLSPorts(n *Node) map[Addr]int {
	ports := map[Addr]int{}
	plain, secure := n.Settings.PeerPort(false), n.Settings.PeerPort(true)
	if n.Settings[TLSCluster] != "no" || secure == 0 || secure == plain || n.View.Me().Addr.Port != plain {
		return ports
	}
	for _, m := range n.View.Members {
		if ports[m.Addr] = 0; m.Addr.Port == plain {
			ports[m.Addr] = secure
		}
	}
	return ports
}

// PeerPort is the TLS or the plain port that a node gives to other nodes, or 0 if it is unknown.
func (s Settings) PeerPort(withTLS bool) int {
	if withTLS {
		return int(cmp.Or(s.Int(AnnounceTLSPort, 0), s.Int(TLSPort, 0)))
	}
	return int(cmp.Or(s.Int(AnnouncePort, 0), s.Int(PlainPort, 0)))
}

func (s Settings) hasClientPort() bool {
	return s.Int(ClientPort, 0) != 0 || s.Int(ClientTLSPort, 0) != 0
}

func (s Settings) isClientIP(host string) bool {
	ip, err := netip.ParseAddr(host)
	v6, _ := netip.ParseAddr(s[ClientIPv6])
	return err == nil && (host == s[ClientIPv4] || ip == v6)
}

// NeedsLocalIP reports whether only the node's end of ctl's connection can tell its IP among its peers.
func (n *Node) NeedsLocalIP() bool {
	return n.Settings[AnnounceIP] == "" && (n.IP == "" || n.Settings[ClientIPv4] != "" || n.Settings[ClientIPv6] != "")
}

// peerHost undoes the IP that Valkey lists for clients only.
func (n *Node) peerHost(listed string) string {
	if n.Settings.isClientIP(listed) {
		return cmp.Or(n.Settings[AnnounceIP], n.LocalIP, listed)
	}
	return listed
}

// MigrateAddr is the target as the source knows it. Listings give the port that matches ctl's own
// connection, while MIGRATE uses TLS exactly if the cluster bus does.
func MigrateAddr(from, to *Node, ctlUsesTLS bool) PeerAddr {
	addr := PeerAddr(to.Addr)
	if from.View.Sees(to) {
		addr = PeerAddr(from.View.Member(to.ID).Addr)
	}
	addr.Host = to.peerHost(addr.Host)
	if bus := from.Settings[TLSCluster]; (bus != "" && (bus == "yes") != ctlUsesTLS) || to.Settings.hasClientPort() {
		addr.Port = cmp.Or(to.Settings.PeerPort(bus == "yes"), addr.Port)
	}
	return addr
}

// UnusedPeerAddr fills the place of the target in a MIGRATE of a missing key, which connects to nothing.
func UnusedPeerAddr(dialled Addr) PeerAddr { return PeerAddr(dialled) }

// MeetAddr is where another node is told to meet n.
func MeetAddr(n *Node) PeerAddr {
	addr := PeerAddr(n.Addr)
	addr.Host = n.peerHost(addr.Host)
	if _, err := netip.ParseAddr(addr.Host); err != nil {
		addr.Host = cmp.Or(n.IP, n.LocalIP, addr.Host) // MEET takes no names
	}
	if busTLS := n.Settings[TLSCluster] == "yes"; n.Settings.hasClientPort() || (n.Settings[AnnouncePort] != "" && addr.Port == n.Settings.PeerPort(!busTLS)) {
		addr.Port = cmp.Or(n.Settings.PeerPort(busTLS), addr.Port)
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
	if n.Settings.isClientIP(n.Addr.Host) {
		return
	}
	n.Addr = Addr{cmp.Or(n.Settings[AnnounceIP], n.IP, n.LocalIP, n.Dial.Host), cmp.Or(n.Addr.Port, n.Dial.Port)}
}
