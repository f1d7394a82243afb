package discover

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

type target struct {
	addr     topology.Addr
	hostname string
	isSeed   bool
}

// silence is a frozen node's fault, and when the request that met it was sent.
type silence struct {
	fault topology.Fault
	since time.Time
}

// answer holds either a node or the reason for having none.
type answer struct {
	node  *topology.Node
	fault *topology.Fault
}

func (c *Cluster) askAll(ctx context.Context, targets []target, depth Depth) []answer {
	return wait.All(targets, func(t target) answer {
		if c.watch != nil {
			return c.watch.ask(ctx, t)
		}
		c.mu.Lock()
		silent, isSilent := c.silent[t.addr]
		c.mu.Unlock()
		if isSilent {
			if silent.fault.TimedOut {
				silent.fault.Unanswered = time.Since(silent.since)
			}
			return answer{fault: &silent.fault}
		}
		asked := time.Now()
		conn := c.At(t.addr, t.hostname)
		n, err := c.ask(ctx, conn, t.isSeed, depth)
		if node.IsClosedByPeer(err) { // one lost connection says nothing about the node
			n, err = c.ask(ctx, conn, t.isSeed, depth)
		}
		if err == nil {
			return answer{node: n}
		}
		fault := c.FaultOf(err)
		if fault.TimedOut = node.IsTimeout(err); fault.Kind == topology.Frozen && ctx.Err() == nil {
			c.skipWhileFrozen(context.WithoutCancel(ctx), t.addr, conn, silence{*fault, asked})
		}
		return answer{fault: fault}
	})
}

// ask reads a node again if its role or its slots changed while its keys were being counted, since
// such counts would show keys as missing. Only the snapshots that a run acts on pay for that.
func (c *Cluster) ask(ctx context.Context, conn *node.Conn, isSeed bool, depth Depth) (n *topology.Node, err error) {
	const mostAttempts = 3
	for range mostAttempts {
		n, err = c.askOnce(ctx, conn, isSeed, depth)
		if err != nil || depth < Revealed || !n.IsPrimary() || !n.Allowed(topology.CheckVitals) {
			return n, err
		}
		after, err := within(ctx, c, c.At(n.Dial, n.Hostname).Status)
		if err != nil {
			return n, err
		}
		if after.Continues(continuity.Of(n)) && after.Share.Slots.Equal(n.Slots) {
			// Counters that are read after the keys explain whatever the counts lack.
			keys := n.Keys
			n.Vitals, n.Calls, n.Keys = after.Vitals, withoutReveal(n.Calls, after.Calls), keys
			break
		}
	}
	return n, nil
}

// withoutReveal leaves out the SETSLOTs by which ctl has just revealed keys. Whether a node has ever
// been marked is evidence of where its stray keys came from.
func withoutReveal(before, after topology.Calls) topology.Calls {
	const setSlot = "cluster|setslot"
	if after != nil {
		after[setSlot] = before[setSlot]
	}
	return after
}

func (c *Cluster) askOnce(ctx context.Context, conn *node.Conn, isSeed bool, depth Depth) (*topology.Node, error) {
	n, err := within(ctx, c, conn.Observe)
	if err == nil && isSeed {
		conn, n = c.atOwnAddress(ctx, conn, n)
	}
	if err != nil || depth == Views {
		return n, err
	}
	if err := conn.Inspect(ctx, n); err != nil {
		return n, err
	}
	if !n.IsPrimary() {
		return n, conn.CensusOfReplica(ctx, n)
	}
	if err := conn.Census(ctx, n); err != nil {
		return n, err
	}
	if err := conn.FindUnrecorded(ctx, n); err != nil || depth < Revealed {
		return n, err
	}
	if peer := peerFor(n); peer != nil {
		return n, c.To(n).Reveal(ctx, n, peer.ID)
	}
	return n, nil
}

// peerFor is a primary that n can name in a mark. One without slots may have just been replaced,
// and be about to step down.
func peerFor(n *topology.Node) (peer *topology.Member) {
	for _, m := range n.View.Members {
		if m.ID != n.ID && m.IsPrimary() && (peer == nil || (peer.Slots.Empty() && !m.Slots.Empty())) {
			peer = m
		}
	}
	return peer
}

func within[T any](ctx context.Context, c *Cluster, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.ConnectTimeout)
	defer cancel()
	return request(ctx)
}

// skipWhileFrozen spares later snapshots the wait for a frozen node, until it answers in the background.
func (c *Cluster) skipWhileFrozen(ctx context.Context, addr topology.Addr, conn *node.Conn, s silence) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent[addr] = s
	go func() {
		const mostProbes = 100
		for range mostProbes {
			if _, err := within(ctx, c, conn.Ping); !node.IsTimeout(err) {
				break
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.silent, addr)
	}()
}
