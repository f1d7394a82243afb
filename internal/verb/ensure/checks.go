package ensure

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/internal/verb/delnode"
)

// check refuses a cluster in which a change of roles could lose keys. It also reads the layout.
func (r *roles) check() (err error) {
	for _, n := range r.snap.Owners() {
		switch {
		case r.snap.SeenByPeers(n):
			return guard.Refusal(health.Unreachable(n))
		case !n.Live():
			return failure.Refused.Errorf("%s %s, and no replica has taken over its %s", n, n.Fault.Detail, text.Count(n.Slots.Len(), "slot")).
				Next("start it again, or repair the cluster").Run("fix")
		}
	}
	if r.layout, _, err = plan.Resume(r.snap, slot.All()); err != nil {
		return err
	}
	if err := r.layout.RequireCoverage(slot.All()); err != nil {
		return err
	}
	for _, n := range r.snap.Nodes {
		if primary := r.snap.Node(n.Primary); r.isListed(n) && n.InSync() && primary != nil && r.leavingCopies(primary) > 0 && n.HasEvictedKeysOf(primary) {
			return guard.RequireWholeCopy(primary, n) // it could not replace the members that leave
		}
		// A listed node may be given another primary, which empties it as removing it would.
		if (r.Prune || r.isListed(n)) && !r.hasData(n) {
			if err := delnode.RequireRemovable(r.snap, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireFit refuses a new primary that could not keep the shard's data, or pass it on.
func requireFit(old, primary *topology.Node, members []*topology.Node) error {
	if err := guard.RequireWholeCopy(old, primary); err != nil {
		return err
	}
	for _, n := range members {
		if err := guard.RequireFollower(primary, n); err != nil {
			return err
		}
	}
	return nil
}

// requireCompatible refuses at the start what would otherwise stop the run half-way.
func requireCompatible(snap *topology.Snapshot, p Plan) (err error) {
	for _, step := range slices.Concat(p.Before, p.After) {
		if step.Action == plan.Replicate {
			err = cmp.Or(err, guard.RequireFollower(snap.Node(step.Peer), snap.Node(step.Node)))
		}
	}
	for _, m := range p.Moves.Moves {
		for _, n := range p.Moving.LiveShardOf(p.Moving.Node(m.To)) {
			err = cmp.Or(err, guard.RequireFollower(snap.Node(m.From), n))
		}
	}
	return err
}

// requireOneCluster refuses listed nodes that joining would merge with the cluster, or empty.
func requireOneCluster(members *topology.Snapshot, listed []*topology.Node) error {
	all := withNewcomers(members, listed)
	for _, n := range listed {
		if twin := members.Node(n.ID); twin == nil {
			mayKnow := all // new nodes meet each other as they join
			if !n.Slots.Empty() {
				mayKnow = members
			}
			if err := addnode.RequireEmpty(mayKnow, n); err != nil {
				return err
			}
		} else if !twin.Live() || twin.RunID != n.RunID {
			return failure.Refused.Errorf("%s has the id of the member %s, but is not the server that the cluster knows by it", n.Dial, twin).
				Next("if it has just restarted or moved, wait a moment; if its nodes.conf is a copy, delete that")
		}
	}
	return nil
}

func withNewcomers(members *topology.Snapshot, listed []*topology.Node) *topology.Snapshot {
	newcomers := slices.DeleteFunc(slices.Clone(listed), func(n *topology.Node) bool { return members.Node(n.ID) != nil })
	return topology.NewSnapshot(append(newcomers, members.Nodes...))
}
