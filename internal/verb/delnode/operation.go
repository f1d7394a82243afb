package delnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

// Operation removes nodes, after draining them if that was asked for.
type Operation struct {
	Names           []string
	Drain, UseEmpty bool
	// Ambiguous is the cluster's address, if the operator may have meant it as a node to remove.
	Ambiguous topology.Addr
}

// Removal takes nodes out of the cluster.
type Removal struct {
	operation.Steps
	Nodes []*topology.Node
	Gone  []string // the names that are no members
	// Stays is the member that was given as the address, if it may have been meant to leave.
	Stays    *topology.Node
	replicas []topology.NodeID // before the drain, which may scatter them
}

// drain is the moves that empty the nodes.
type drain struct {
	operation.Moves
	then *Removal
}

// Next is the drain, with the removal that will follow it, and then that removal.
func (o Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	if len(done) == 0 {
		return o.first(ctx, s)
	}
	if drained, ok := done[len(done)-1].(*drain); ok {
		return afterDrain(ctx, s, drained.then)
	}
	return nil, nil
}

func (o Operation) first(ctx context.Context, s *operation.Session) (*operation.Change, error) {
	r, err := o.find(ctx, s)
	if err != nil || len(r.Nodes) == 0 {
		return operation.Of(r), err
	}
	snap := r.Snapshot
	needsDrain := func(n *topology.Node) bool { return o.Drain && n.Live() && n.IsPrimary() && !n.Slots.Empty() }
	for _, n := range r.Nodes {
		if err := RequireRemovable(snap, n); err != nil && !needsDrain(n) {
			return nil, adviseAll(err, r, n)
		}
	}
	change, drained := operation.Of(r), snap
	if slices.ContainsFunc(r.Nodes, needsDrain) {
		moves := &drain{then: r, Moves: operation.Moves{Rest: func(migrate.Result) advice.Advice { return s.Again("del-node", joinIDs(r.Nodes)) }}}
		sources := topology.IDs(slices.DeleteFunc(slices.Clone(r.Nodes), func(n *topology.Node) bool { return !needsDrain(n) }))
		if moves.Plan, err = s.Prepare(ctx, func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
			weights, err := s.Weights.ByPrimary(snap, nil)
			if err != nil {
				return plan.Plan{}, err
			}
			return Drain(snap, sources, topology.IDs(r.Nodes), weights, o.UseEmpty, pinned)
		}); err != nil {
			return nil, err
		}
		change, drained, r.Preview = operation.Of(moves, r), after(snap, moves.Plan.Plan), true
	}
	r.List, err = removal(drained, topology.IDs(r.Nodes), r.replicas)
	change.Risks = Risks(snap, drained, r.List)
	return change, err
}

// adviseAll keeps every named node in the advice to drain one of them.
func adviseAll(err error, r *Removal, n *topology.Node) error {
	if len(r.Nodes) > 1 && n.Live() && n.IsPrimary() && !n.Slots.Empty() {
		return failure.Refused.Errorf("%v", err).Run("del-node", joinIDs(r.Nodes), "--drain")
	}
	return err
}

// find resolves the names, and waits for those nodes and their replicas to finish loading.
func (o Operation) find(ctx context.Context, s *operation.Session) (*Removal, error) {
	snap, err := s.Snapshot(ctx, discover.Full)
	if err != nil {
		return nil, err
	}
	r := &Removal{}
	var ids []topology.NodeID
	for _, name := range o.Names {
		switch n, err := snap.Resolve(name); {
		case errors.Is(err, topology.ErrUnknownNode) && isRemoved(ctx, s.Cluster, name), err == nil && len(snap.Nodes) == 1 && n.Slots.Empty():
			r.Gone = append(r.Gone, name)
		case err != nil:
			return nil, err
		default:
			ids, r.replicas = append(ids, n.ID), append(r.replicas, topology.IDs(snap.ReplicasOf(n.ID))...)
		}
	}
	if involved := slices.Concat(ids, r.replicas); admin.Loaded(snap, involved...) != nil {
		if snap, err = s.Admin().AwaitLoaded(ctx, discover.Full, involved...); err != nil {
			return nil, failure.Refused.Errorf("%w", err).Next("run the command again when it has loaded, or with a longer --wait")
		}
		if err := s.Zones.Apply(snap); err != nil {
			return nil, err
		}
	}
	r.Snapshot, r.Nodes = snap, among(snap, ids)
	if at := snap.Where(func(n *topology.Node) bool { return n.Live() && n.IsAt(o.Ambiguous) }); len(at) > 0 && !slices.Contains(ids, at[0].ID) {
		r.Stays = at[0]
	}
	return r, nil
}

func afterDrain(ctx context.Context, s *operation.Session, shown *Removal) (*operation.Change, error) {
	ids := topology.IDs(shown.Nodes)
	// An atomic migration leaves the source to delete its copies in the background. An emptied
	// node and its replicas may also follow another primary by themselves, and load its data.
	snap, err := s.Cluster.Await(ctx, discover.Full, s.Wait, func(snap *topology.Snapshot) error {
		for _, n := range among(snap, ids) {
			if n.IsPrimary() && n.Keys.Total() > 0 {
				return fmt.Errorf("%s still holds keys", n)
			}
		}
		return admin.Loaded(snap, slices.Concat(ids, shown.replicas)...)
	})
	if err != nil || len(among(snap, ids)) == 0 {
		return nil, operation.StepsStopped(err)
	}
	if err := s.Zones.Apply(snap); err != nil {
		return nil, err
	}
	r := &Removal{Steps: operation.Steps{Snapshot: snap}, Nodes: among(snap, ids)}
	r.List, err = Plan(snap, ids, shown.replicas)
	return operation.Of(r), err
}

func joinIDs(nodes []*topology.Node) string {
	var ids []string
	for _, n := range nodes {
		ids = append(ids, string(n.ID))
	}
	return strings.Join(ids, ",")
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
