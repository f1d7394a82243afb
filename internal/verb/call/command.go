package call

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// Options is a command, and the nodes that get it.
type Options struct {
	Words                       []string
	OnlyPrimaries, OnlyReplicas bool
	// ReplicasMayRefuse counts READONLY from a replica as an answer, since it gets the write from its primary.
	ReplicasMayRefuse bool
}

// Command runs the operator's words on each of the nodes.
type Command struct {
	Words    []string
	Nodes    []*topology.Node
	Outcomes []Outcome
	Danger   Danger

	mayRefuse []topology.NodeID
}

// Operation runs the command once.
func (o Options) Operation() operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, err := s.Snapshot(ctx, discover.Views)
		if err != nil {
			return nil, err
		}
		nodes := snap.Where(func(n *topology.Node) bool {
			return (!o.OnlyPrimaries || n.IsPrimary()) && (!o.OnlyReplicas || n.IsReplica())
		})
		flags, err := s.Cluster.To(snap.Live()[0]).Flags(ctx, o.Words)
		c := &Command{Words: o.Words, Nodes: nodes, Danger: DangerOf(o.Words, flags, err == nil)}
		if o.ReplicasMayRefuse {
			c.mayRefuse = topology.IDs(snap.Where((*topology.Node).IsReplica))
		}
		return operation.Of(c), nil
	}
}

// Effect has the operator asked about a stall too.
func (c *Command) Effect() operation.Effect {
	if c.Danger > Harmless {
		return operation.Writes
	}
	return operation.Reads
}

// Matches compares the nodes.
func (c *Command) Matches(shown operation.Action) bool {
	o, ok := shown.(*Command)
	return ok && slices.Equal(topology.IDs(c.Nodes), topology.IDs(o.Nodes))
}

// Run sends the words as they are.
func (c *Command) Run(ctx context.Context, s *operation.Session) (changed bool, err error) {
	if len(c.Nodes) == 0 {
		s.Events.Notice(event.NodesLeftOut.Noticef("the cluster has no such node, so the command ran nowhere"))
	}
	c.Outcomes, err = send(ctx, s.Cluster.Pool, c.Nodes, func(ctx context.Context, conn *node.Conn, outcome *Outcome) error {
		reply, err := conn.Call(ctx, c.Words)
		if node.IsReadOnly(err) && slices.Contains(c.mayRefuse, outcome.ID) {
			outcome.Note = node.Cause(err)
			return nil
		}
		if err == nil {
			outcome.Reply = &reply
		}
		return err
	})
	return c.Danger == Alters && len(c.Nodes) > 0, err
}
