package admin

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/topology"
)

// correctAddress has a peer meet the node, which takes its own IP from the connection of a MEET.
func (a Admin) correctAddress(ctx context.Context, n, peer *topology.Node) error {
	if peer == nil || !peer.Live() {
		return fmt.Errorf("the node that was to tell %s its address no longer answers", n)
	}
	return a.Cluster.To(peer).Meet(ctx, n)
}

func (a Admin) awaitAddresses(ctx context.Context, ids []topology.NodeID) error {
	return a.Agree(ctx, topology.Among(), func(snap *topology.Snapshot) error {
		return allOf(snap, ids, "still giving clients a former address", func(n *topology.Node) bool { return snap.WitnessOfStaleIP(n) == nil })
	})
}
