package call

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// Timeout sets cluster-node-timeout on every node.
type Timeout struct {
	Snapshot *topology.Snapshot
	To       time.Duration
	Outcomes []Outcome
}

// SetTimeout is the operation that does so.
func SetTimeout(to time.Duration) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, err := s.Snapshot(ctx, discover.Views)
		return operation.Of(&Timeout{Snapshot: snap, To: to}), err
	}
}

// Effect is Writes, as even the same value is saved again.
func (*Timeout) Effect() operation.Effect { return operation.Writes }

// Matches compares the nodes.
func (t *Timeout) Matches(shown operation.Action) bool {
	o, ok := shown.(*Timeout)
	return ok && slices.Equal(topology.IDs(t.Snapshot.Nodes), topology.IDs(o.Snapshot.Nodes))
}

// Run sets the value, and saves it.
func (t *Timeout) Run(ctx context.Context, s *operation.Session) (changed bool, err error) {
	value := strconv.FormatInt(t.To.Milliseconds(), 10)
	t.Outcomes, err = send(ctx, s.Cluster.Pool, t.Snapshot.Nodes, func(ctx context.Context, conn *node.Conn, outcome *Outcome) error {
		saved, err := conn.Configure(ctx, topology.NodeTimeout, value)
		if outcome.Note = "set and saved"; !saved {
			outcome.Note = "set until it restarts, as it has no configuration file"
		}
		return err
	})
	return slices.ContainsFunc(t.Snapshot.Live(), func(n *topology.Node) bool { return n.Settings[topology.NodeTimeout] != value }), err
}
