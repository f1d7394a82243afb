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
}

// Command runs the operator's words on each of the nodes.
type Command struct {
	Words    []string
	Nodes    []*topology.Node
	Outcomes []Outcome
	writes   bool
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
		return operation.Of(&Command{Words: o.Words, Nodes: nodes, writes: s.Cluster.To(snap.Live()[0]).MayChange(ctx, o.Words)}), nil
	}
}

// Effect goes by how the server describes the command.
func (c *Command) Effect() operation.Effect {
	if c.writes {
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
		if err == nil {
			outcome.Reply = &reply
		}
		return err
	})
	return c.writes && len(c.Nodes) > 0, err
}
