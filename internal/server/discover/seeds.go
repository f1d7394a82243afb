package discover

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// atOwnAddress trades a seed for the address of the member that answered there, since a seed may
// be a service that sends each connection to another member. A node that ctl can reach only at
// the seed, as through a forwarded port, stays there.
func (c *Cluster) atOwnAddress(ctx context.Context, seed *node.Conn, n *topology.Node) (*node.Conn, *topology.Node) {
	own := topology.DialAddr(&n.Member)
	if !own.Known() || own == n.Dial || len(n.View.Members) == 1 {
		return seed, n
	}
	conn := c.At(own, n.Hostname)
	same, err := within(ctx, c, conn.Observe)
	if err != nil || same.ID != n.ID || same.RunID != n.RunID {
		return seed, n
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seedsOf[n.ID] = append(c.seedsOf[n.ID], seed.Addr())
	return conn, same
}

// addAliases lets the operator name a node by the address that they gave for it, or mapped it to.
func (c *Cluster) addAliases(nodes []*topology.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range nodes {
		n.Aliases = append(slices.Clone(c.seedsOf[n.ID]), c.Map.Dialled(n.Dial))
	}
}
