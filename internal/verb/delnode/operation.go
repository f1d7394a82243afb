package delnode

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// Operation removes a node, after draining it if that was asked for.
type Operation struct {
	Name            string
	Drain, UseEmpty bool
}

// Removal takes a node out of the cluster. Node is nil if it is no member.
type Removal struct {
	operation.Steps
	Name     string
	Node     *topology.Node
	replicas []topology.NodeID // before the drain, which may scatter them
}

// drain is the moves that empty a node.
type drain struct {
	operation.Moves
	then *Removal
}

// Next is the drain, with the removal that will follow it, and then that removal.
func (o Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	if len(done) == 0 {
		return o.first(ctx, s)
	}
	drained, ok := done[len(done)-1].(*drain)
	if !ok {
		return nil, nil
	}
	id := drained.then.Node.ID
	// An atomic migration leaves the source to delete its copies in the background.
	snap, err := s.Cluster.Await(ctx, discover.Views, s.Wait, func(snap *topology.Snapshot) error {
		if n := snap.Node(id); n != nil && n.IsPrimary() && n.Keys.Total() > 0 {
			return fmt.Errorf("%s still holds keys", n)
		}
		return nil
	})
	if err != nil || snap.Node(id) == nil {
		return nil, operation.StepsStopped(err)
	}
	if err := s.Zones.Apply(snap); err != nil {
		return nil, err
	}
	r := &Removal{Steps: operation.Steps{Snapshot: snap}, Node: snap.Node(id)}
	r.List, err = Plan(snap, r.Node, drained.then.replicas)
	return operation.Of(r), err
}

func (o Operation) first(ctx context.Context, s *operation.Session) (*operation.Change, error) {
	snap, err := s.Snapshot(ctx, discover.Views)
	if err != nil {
		return nil, err
	}
	r := &Removal{Steps: operation.Steps{Snapshot: snap}, Name: o.Name}
	n, err := snap.Resolve(o.Name)
	if (errors.Is(err, topology.ErrUnknownNode) && isRemoved(ctx, s.Cluster, o.Name)) || (err == nil && len(snap.Nodes) == 1 && n.Slots.Empty()) {
		return operation.Of(r), nil
	}
	if err != nil {
		return nil, err
	}
	r.Node, r.replicas = n, topology.IDs(snap.ReplicasOf(n.ID))
	if !o.Drain || !n.Live() || !n.IsPrimary() || n.Slots.Empty() {
		r.List, err = Plan(snap, n, r.replicas)
		return operation.Of(r), err
	}
	moves := &drain{then: r, Moves: operation.Moves{Rest: func(migrate.Result) advice.Advice { return s.Again("del-node", string(n.ID)) }}}
	if moves.Plan, err = s.Prepare(ctx, func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
		return Drain(snap, n.ID, o.UseEmpty, pinned)
	}); err != nil {
		return nil, err
	}
	r.Preview = true
	if r.List, err = removal(snap, n, r.replicas); err != nil { // the shards that will take the replicas have no slots yet
		r.List = []plan.Step{{Action: plan.Remove, Node: n.ID}}
	}
	return operation.Of(moves, r), nil
}

// isRemoved tells a second run from a typo: the name is a whole id, or the address of a node that stands alone.
func isRemoved(ctx context.Context, cluster *discover.Cluster, name string) bool {
	seed, err := topology.ParseSeed(name)
	if err != nil {
		return topology.NodeID(name).Valid()
	}
	nodes, err := cluster.Examine(ctx, []topology.Addr{seed.Addr}, discover.Views)
	return err == nil && len(nodes[0].View.Members) == 1
}
