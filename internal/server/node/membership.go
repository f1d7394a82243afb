package node

import (
	"context"

	"github.com/ctl/ctl/internal/model/topology"
)

// Meet introduces the node to peers. For one that it knows already, the greeting still carries
// its slots, role and epoch, which gossip would take seconds to bring.
func (c *Conn) Meet(ctx context.Context, peers ...*topology.Node) error {
	commands := make([]command, len(peers))
	for i, peer := range peers {
		addr := topology.MeetAddr(peer)
		commands[i] = command{"CLUSTER", "MEET", addr.Host, addr.Port, peer.Bus}
	}
	_, err := c.sendAll(ctx, commands)
	return err
}

// SetEpoch gives a node that has met no other its first epoch.
func (c *Conn) SetEpoch(ctx context.Context, epoch topology.Epoch) error {
	return c.do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", uint64(epoch)).Err()
}

// Replicate makes the node a replica, discarding any data that it has as one.
func (c *Conn) Replicate(ctx context.Context, primary topology.NodeID) error {
	return c.do(ctx, "CLUSTER", "REPLICATE", string(primary)).Err()
}

// Forget removes a member from the node's view. One that it does not know is already forgotten.
func (c *Conn) Forget(ctx context.Context, id topology.NodeID) error {
	if err := c.do(ctx, "CLUSTER", "FORGET", string(id)).Err(); !replyIs(err, "ERR Unknown node") {
		return err
	}
	return nil
}

// Reset takes the node out of its cluster under a new id, which its old peers have not banned.
// The server refuses if it is a primary with keys.
func (c *Conn) Reset(ctx context.Context) error { return c.do(ctx, "CLUSTER", "RESET", "HARD").Err() }

// Failover asks a replica to take over once it has every write of its primary.
func (c *Conn) Failover(ctx context.Context) error { return c.do(ctx, "CLUSTER", "FAILOVER").Err() }

// Takeover promotes a replica with neither its primary's help nor an election.
func (c *Conn) Takeover(ctx context.Context) error {
	return c.do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err()
}

// FlushAll deletes every key.
func (c *Conn) FlushAll(ctx context.Context) error { return c.do(ctx, "FLUSHALL", "ASYNC").Err() }
