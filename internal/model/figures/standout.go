package figures

import "slices"

// Reason is a figure in which a node stands out.
type Reason string

// The reasons, the most telling first.
const (
	ManyRequests Reason = "requests"
	Evictions    Reason = "evictions"
	NearlyFull   Reason = "memory"
	FarBehind    Reason = "lag"
	ManyClients  Reason = "clients"
)

// Reasons is all of them, in order.
var Reasons = []Reason{ManyRequests, Evictions, NearlyFull, FarBehind, ManyClients}

func markThoseThatStandOut(nodes []Node) {
	// The margins keep a quiet cluster, where 20 is twice 10, unmarked.
	const requestMargin, clientMargin, farBytes = 500, 100, 16 << 20
	for i := range nodes {
		n := &nodes[i]
		holds := map[Reason]bool{
			ManyRequests: isFarAbovePeers(nodes, *n, requestMargin, func(n Node) *int64 { return n.Requests }),
			Evictions:    n.Evicting != nil && *n.Evicting > 0 && !n.memory.IsCache,
			NearlyFull:   n.memory.NearlyFull() && !n.memory.IsCache,
			FarBehind:    n.Lag != nil && *n.Lag >= farBytes,
			ManyClients:  isFarAbovePeers(nodes, *n, clientMargin, func(n Node) *int64 { return n.Clients }),
		}
		n.StandsOut = slices.DeleteFunc(slices.Clone(Reasons), func(r Reason) bool { return !holds[r] })
	}
}

// isFarAbovePeers compares n with the median of the others in its role. A replica repeats its
// primary's writes, so it must be far above its primary too.
func isFarAbovePeers(nodes []Node, n Node, margin int64, figure func(Node) *int64) bool {
	var peers []int64
	var usual int64
	for _, o := range nodes {
		switch {
		case figure(o) == nil || o.ID == n.ID:
		case o.ID == n.Primary:
			usual = *figure(o)
		case o.Role == n.Role && (o.Role == Replica || o.SlotCount > 0):
			peers = append(peers, *figure(o))
		}
	}
	if figure(n) == nil || len(peers) == 0 {
		return false
	}
	slices.Sort(peers)
	usual = max(usual, peers[(len(peers)-1)/2])
	return *figure(n) >= max(2*usual, usual+margin)
}
