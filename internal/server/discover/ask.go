package discover

import (
	"context"
	"time"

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

func (c *Cluster) ask(ctx context.Context, conn *node.Conn, isSeed bool, depth Depth) (*topology.Node, error) {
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
	if err := conn.Census(ctx, n); err != nil || depth < Revealed {
		return n, err
	}
	for _, peer := range n.View.Members {
		if peer.ID != n.ID && peer.IsPrimary() {
			return n, c.To(n).Reveal(ctx, n, peer.ID)
		}
	}
	return n, nil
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
