package addnode

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
)

// reset clears a node that the cluster has forgotten. It then has no claim that could win slots
// back, and a new id, which the ban after CLUSTER FORGET does not cover.
type reset struct {
	operation.Steps
	node  *topology.Node
	shard *topology.Node // the primary that it returns to; nil if there is none
}

// holdsLostSlots reports whether n is a forgotten primary whose slots nobody has taken since. It
// joins as it is, because its keys are the only ones.
func holdsLostSlots(snap *topology.Snapshot, n *topology.Node) bool {
	return snap.Forgot(n) && n.IsPrimary() && !n.Slots.Empty() && n.Slots.Minus(snap.Uncovered()).Empty()
}

// planReset is nil for a node that needs none.
func (o Operation) planReset(snap *topology.Snapshot, n *topology.Node) (*reset, error) {
	isBare := n.IsPrimary() && n.Slots.Empty() && n.Keys.Total() == 0 && len(n.View.Members) <= 2
	if snap.Node(n.ID) != nil || !snap.Forgot(n) || isBare || holdsLostSlots(snap, n) {
		return nil, nil
	}
	if followers := snap.ReplicasOf(n.ID); len(followers) > 0 {
		return nil, failure.Refused.Errorf("%s was forgotten, but %s still follows it and would be emptied with it", n, text.List(followers)).Run("check")
	}
	r := &reset{node: n, shard: snap.PrimaryOf(n.Primary)}
	if r.shard != nil && (!r.shard.Live() || r.shard.Slots.Empty()) {
		r.shard = nil
	}
	losesData := n.Keys.Total() > 0 && (r.shard == nil || n.MayHoldKeysLostBy(r.shard))
	if losesData && !o.DiscardData {
		next := advice.Say("copy its data files if you need them; then empty it and add it again").Run("add-node", "--discard-data")
		if next.Command.Lead = []string{n.Dial.String()}; o.Replica {
			next.Command.Args = append(next.Command.Args, "--replica")
		}
		return nil, failure.Refused.Errorf("%s was forgotten by this cluster, and holds %s that no live primary is known to have",
			n, text.Count(n.Keys.Total(), "key")).Advise(next)
	}
	if i := slices.IndexFunc(snap.LivePrimaries(), func(p *topology.Node) bool { return n.Slots.Overlaps(p.Slots) }); i >= 0 && n.Slots.Minus(snap.LivePrimaries()[i].Slots).Empty() {
		r.shard = snap.LivePrimaries()[i]
	}
	r.Snapshot, r.List = snap.With(n), []plan.Step{{Action: plan.Reset, Node: n.ID, LosesData: losesData}}
	return r, nil
}

// Run resets the node. The server empties a replica by itself.
func (r *reset) Run(ctx context.Context, s *operation.Session) (bool, error) {
	conn := s.Cluster.To(r.node)
	if r.node.IsPrimary() && r.List[0].LosesData {
		if err := conn.FlushAll(ctx); err != nil {
			return true, operation.StepsStopped(err)
		}
	}
	return true, operation.StepsStopped(conn.Reset(ctx))
}

// after drops a reset from what is done. Unless told otherwise, the node returns to its shard.
func (o Operation) after(done []operation.Action) (Operation, []operation.Action) {
	if len(done) == 0 {
		return o, done
	}
	r, ok := done[0].(*reset)
	if !ok {
		return o, done
	}
	if r.shard != nil && o.ReplicaOf == "" && !o.Rebalance {
		o.Replica, o.ReplicaOf = true, string(r.shard.ID)
	}
	return o, done[1:]
}
