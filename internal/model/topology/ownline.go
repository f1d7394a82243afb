package topology

// AnsweredAt reports whether ctl's connection to n goes to addr.
func (n *Node) AnsweredAt(addr Addr) bool { return addr == n.Dial || addr == Addr{n.IP, n.Dial.Port} }

// WitnessOfStaleIP is a peer that reaches n, if n gives clients an IP for itself at which neither
// ctl nor any peer does. Otherwise it is nil. A node keeps its former IP until a peer sends it MEET.
func (s *Snapshot) WitnessOfStaleIP(n *Node) (witness *Node) {
	if n.View == nil || !n.Live() {
		return nil
	}
	own, endpoint := n.View.Me().Addr.Host, n.Settings[EndpointType]
	if own == "" || own == n.Addr.Host || n.AnsweredAt(Addr{own, n.Addr.Port}) || n.Settings[AnnounceIP] != "" || (endpoint != "" && endpoint != "ip") {
		return nil
	}
	for _, peer := range s.Live() {
		if m := peer.View.Member(n.ID); peer != n && m != nil && m.Answering {
			if m.Addr.Host == own {
				return nil
			}
			witness = peer
		}
	}
	return witness
}
