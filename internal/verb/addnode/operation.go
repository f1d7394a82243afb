package addnode

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/rebalance"
)

// Operation joins a node, and may then give it an even share.
type Operation struct {
	Options
	Addr      topology.Addr
	Rebalance bool
	// DiscardData lets a forgotten node be emptied of keys that may exist nowhere else.
	DiscardData bool
}

// Join makes a node a member.
type Join struct {
	operation.Steps
	Node    *topology.Node
	Replica bool
	// Promoted is true of a node that was to be a replica, and that a failover has since made a primary.
	Promoted bool
	// StaysEmpty is true of a primary that this run leaves without slots.
	StaysEmpty bool
}

// Next is the join, with the moves that will follow it, and then those moves.
func (o Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	if o, done = o.after(done); len(done) == 0 {
		return o.join(ctx, s)
	}
	if len(done) > 1 || !o.Rebalance {
		return nil, nil
	}
	moves, err := done[0].(*Join).balance(ctx, s.Weights, s.Prepare)
	if err != nil {
		return nil, err
	}
	return operation.Of(moves), nil
}

func (o Operation) join(ctx context.Context, s *operation.Session) (*operation.Change, error) {
	nodes, err := s.Examine(ctx, o.Addr)
	if err != nil {
		return nil, err
	}
	snap, err := s.Cluster.Snapshot(ctx, discover.Full)
	if err != nil {
		return nil, err
	}
	n := nodes[0]
	if member := snap.Node(n.ID); member != nil && member.Live() {
		n = member
	}
	if r, err := o.planReset(snap, n); r != nil || err != nil {
		return operation.Of(r), err
	}
	if err := s.Zones.Apply(snap.With(n)); err != nil {
		return nil, err
	}
	steps, err := Plan(snap, n, o.Options)
	promoted := o.Replica && !n.Slots.Empty()
	join := &Join{Steps: operation.Steps{Snapshot: snap.With(n), List: steps}, Node: n, Replica: o.Replica && !promoted, Promoted: promoted}
	if err != nil || !o.Rebalance {
		join.StaysEmpty = !o.Replica && n.IsPrimary() && n.Slots.Empty()
		return &operation.Change{Actions: []operation.Action{join}, Risks: join.risks()}, err
	}
	moves, err := join.balance(ctx, s.Weights, func(ctx context.Context, planner migrate.Planner) (*migrate.Prepared, error) {
		if len(steps) == 0 {
			return s.Prepare(ctx, planner)
		}
		return s.Mover().PrepareJoining(ctx, snap, n, planner)
	})
	if err != nil {
		return nil, err
	}
	moves.Preview = len(steps) > 0
	return operation.Of(join, moves), nil
}

// risks names a replica that shares its primary's host, in a cluster that has other hosts.
func (j *Join) risks() []advice.Risk {
	apart := func(n *topology.Node) bool { return n.Addr.Host != j.Node.Addr.Host }
	for _, step := range j.List {
		if primary := j.Snapshot.Node(step.Peer); step.Action == plan.Replicate && !apart(primary) && slices.ContainsFunc(j.Snapshot.Nodes, apart) {
			return []advice.Risk{advice.Risk(fmt.Sprintf("%s is on the same host as its primary %s, so the two can fail together", j.Node, primary))}
		}
	}
	return nil
}

// balance names the new node's weight even if it is 1, as an empty primary takes no part otherwise.
func (j *Join) balance(ctx context.Context, stored placement.Weights, prepare func(context.Context, migrate.Planner) (*migrate.Prepared, error)) (*rebalance.Moves, error) {
	weights, err := stored.ByPrimary(j.Snapshot, nil)
	if err != nil {
		return nil, err
	}
	weight, isStored := weights[j.Node.ID]
	if !isStored {
		weight = 1
	}
	o := rebalance.Options{Weights: []rebalance.Weight{{Node: string(j.Node.ID), Value: weight}}, Stored: stored, Threshold: rebalance.DefaultThreshold}
	return o.Prepare(ctx, prepare, advice.Run("rebalance", "--weight", fmt.Sprintf("%s=%g", string(j.Node.ID), weight), "--threshold", "0"))
}

// Run returns once every member knows the node and it is ready for slots, or in sync.
func (j *Join) Run(ctx context.Context, s *operation.Session) (bool, error) {
	s.Cluster.Admit(j.Node)
	return j.RunThen(ctx, s, func(a admin.Admin) error {
		if j.Replica {
			if err := a.AwaitSync(ctx, j.Node.ID); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(j.Snapshot.Nodes, func(m *topology.Node) bool { return m.StateOK }) {
			return nil // a node can join a cluster that is down, but cannot serve in it
		}
		return a.Agree(ctx, topology.Among(j.Node.ID), func(snap *topology.Snapshot) error { return admin.Serving(snap, j.Node.ID) })
	})
}
