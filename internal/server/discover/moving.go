package discover

import (
	"context"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// A run that is moving slots says which ones in the name of a second connection, so that check can
// tell them from slots that somebody left open. Like the lease, it ends with the process.
const movingPrefix = "ctl-moving/"

// Announce names the slots on a few of the nodes, until stop is called. Where that fails, check
// only takes the slots for a fault.
func (c *Cluster) Announce(ctx context.Context, nodes []*topology.Node, slots slot.Set) (stop func()) {
	const mostNodes, mostRanges = 2, 200
	if ranges := slots.Ranges(); len(ranges) > mostRanges {
		slots = slot.Span(ranges[0].First, ranges[len(ranges)-1].Last)
	}
	options := c.Options
	options.ClientName = movingPrefix + slots.String()
	pool := node.NewPool(options)
	wait.All(nodes[:min(len(nodes), mostNodes)], func(n *topology.Node) error { return pool.Presence().Keep(ctx, pool.At(n.Dial, n.Hostname)) })
	return pool.Close
}

// Moving is the slots that another run has announced. It is empty if ctl may not list clients.
func (c *Cluster) Moving(ctx context.Context, nodes []*topology.Node) (slots slot.Set, by OtherRun) {
	names, _ := c.clientNames(ctx, nodes) // those that did answer are enough
	for _, name := range names {
		if list, announces := strings.CutPrefix(name, movingPrefix); announces {
			announced, _ := slot.ParseSet(list) // a name that does not parse announces no slots
			slots = slots.Union(announced)
		}
	}
	return slots, c.otherRunAmong(names)
}
