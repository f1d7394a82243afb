package ensure

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
)

// Operation plans afresh after each stage, until nothing is left.
type Operation struct {
	Addrs   []topology.Addr
	Options Options
	// ReplicasGiven is false if the number of replicas is only the default.
	ReplicasGiven bool
	// Drift is true once any change has been found to be needed.
	Drift bool
}

// Next is all the stages that are left, or else the verdict.
func (o *Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	const mostStages = 12
	isFirst := len(done) == 0
	if !isFirst {
		if _, ended := done[len(done)-1].(*Verdict); ended {
			return nil, nil
		}
	}
	st, err := o.observe(ctx, s, isFirst)
	if err != nil {
		return nil, err
	}
	wanted := o.Options
	wanted.Nodes, wanted.Stored = topology.IDs(st.listed), s.Weights
	if !isFirst {
		wanted.Emptied = emptiedBy(done[len(done)-1], wanted.Nodes)
	}
	if st.snap == nil {
		o.Drift = true
		return form(s, st.listed, wanted)
	}
	if err := o.requireShape(st, isFirst); err != nil {
		return nil, err
	}
	p, err := wanted.Plan(st.snap, st.unjoined)
	switch {
	case err != nil:
		return nil, err
	case p.Empty():
		return verdict(ctx, s, p, !isFirst)
	case len(done) >= mostStages:
		return nil, failure.Incomplete.Errorf("the cluster keeps changing by itself, so it is not yet as listed").Next("see why, and run the same command again").Run("check")
	}
	o.Drift = true
	change := &operation.Change{Actions: stages(st.snap, p, !isFirst)}
	if isFirst {
		change.Risks = risks(st.snap, p)
	}
	if moves, isNext := change.Actions[0].(*Moves); isNext {
		moves.Preview = false
		moves.Plan, err = s.Prepare(ctx, func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
			outcome, err := p.Balance.Plan(snap, pinned)
			return outcome.Plan, err
		})
	}
	return change, err
}

func emptiedBy(action operation.Action, listed []topology.NodeID) (emptied []topology.NodeID) {
	if moves, ok := action.(*Moves); ok {
		for _, share := range moves.Plan.Nodes {
			if share.After.Empty() && !share.Before.Empty() {
				emptied = append(append(emptied, share.ID), share.Replicas...)
			}
		}
	}
	return slices.DeleteFunc(emptied, func(id topology.NodeID) bool { return !slices.Contains(listed, id) })
}

func (o *Operation) requireShape(st state, isFirst bool) error {
	replicas := o.Options.Replicas
	listed := topology.IDs(st.listed)
	listsReplica := slices.ContainsFunc(st.listed, func(n *topology.Node) bool { return n.IsReplica() && slices.Contains(listed, n.Primary) })
	// An unlisted replica here and there may be a primary that an interrupted run has emptied.
	allHaveReplicas := !slices.ContainsFunc(st.snap.Owners(), func(n *topology.Node) bool { return len(st.snap.ReplicasOf(n.ID)) == 0 })
	if !o.ReplicasGiven && (listsReplica || (isFirst && allHaveReplicas && len(st.snap.Owners()) > 0)) {
		return failure.Usage.Errorf("the cluster has replicas, and the command does not say how many each primary should have").Next("give --replicas")
	}
	if len(st.listed) <= replicas {
		return failure.Usage.Errorf("%s cannot form a cluster with %s for each primary", text.Count(len(st.listed), "node"), text.Count(replicas, "replica")).
			Next("list every node of the cluster, or lower --replicas")
	}
	return nil
}

// form is create, with the moves that weights will call for after it.
func form(s *operation.Session, nodes []*topology.Node, wanted Options) (*operation.Change, error) {
	change, err := create.Change(s, nodes, create.Options{Replicas: wanted.Replicas})
	if err != nil {
		return nil, err
	}
	forming := change.Actions[0].(*create.Action)
	formed := after(forming.Snapshot, nil, forming.List)
	for id, slots := range forming.Formation.Layout {
		formed.Node(id).Slots = slots
	}
	p, err := wanted.Plan(formed, nil)
	change.Actions = append(change.Actions, stages(formed, p, false)...)
	return change, err
}

func risks(before *topology.Snapshot, p Plan) (risks []advice.Risk) {
	add := func(format string, args ...any) { risks = append(risks, advice.Risk(fmt.Sprintf(format, args...))) }
	for _, step := range p.Detach {
		n := before.Node(step.Node)
		add("%s drops its copy of the keys of %s, and joins again as a primary with a new id", n, before.Name(n.Primary))
	}
	ending, layout := placement.ShardsOf(p.End), p.Moves.After()
	for _, n := range p.End.LivePrimaries() {
		if n.Slots.Empty() && !layout[n.ID].Empty() {
			ending = append(ending, placement.Shard{Primary: n, Replicas: p.End.LiveReplicasOf(n.ID)})
		}
	}
	if hadReplicas := slices.ContainsFunc(before.Nodes, (*topology.Node).IsReplica); hadReplicas && !slices.ContainsFunc(p.End.Nodes, (*topology.Node).IsReplica) {
		add("no shard will have a replica, so its keys are lost or out of reach if its primary fails")
	}
	for _, warning := range (create.Formation{Shards: ending}).Warnings() {
		add("%s", warning)
	}
	if len(p.Others) > 0 {
		add("these members are not listed, and stay unless you add --prune: %s", text.List(p.Others))
	}
	return risks
}
