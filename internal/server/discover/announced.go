package discover

import (
	"context"

	"github.com/ctl/ctl/internal/model/topology"
)

// tryAnnounced dials the announced address of each node that answered at another one. A failure
// means something only if ctl reaches other members where they are announced, so it is not tried otherwise.
func (c *Cluster) tryAnnounced(ctx context.Context, snap *topology.Snapshot) {
	elsewhere := snap.Where(func(n *topology.Node) bool { return n.Live() && !n.AnsweredAt(topology.DialAddr(&n.Member)) })
	if len(elsewhere) == len(snap.Live()) || len(c.Map) > 0 { // with a map, ctl is not where the clients are
		return
	}
	var targets []target
	for _, n := range elsewhere {
		targets = append(targets, target{addr: topology.DialAddr(&n.Member), hostname: n.Hostname})
	}
	for i, a := range c.askAll(ctx, targets, Views) {
		switch n := elsewhere[i]; {
		case a.node != nil && a.node.ID != n.ID:
			n.AtAnnounced = &topology.Fault{Kind: topology.Replaced, Detail: "is answered by node " + a.node.ID.Short()}
		case a.node == nil && (a.fault.Kind == topology.Down || a.fault.Kind == topology.Frozen):
			n.AtAnnounced = a.fault
		}
	}
}
