// Package failover plans the promotion of replicas while their primaries are alive.
package failover

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Promote plans the promotion of the named replica, or of the named primary's best one. shown is
// the replica that an earlier plan chose, if any.
func Promote(snap *topology.Snapshot, name string, shown topology.NodeID) ([]plan.Step, error) {
	n, err := snap.Resolve(name)
	switch {
	case err != nil:
		return nil, err
	case !n.Live():
		return nil, failure.Refused.Errorf("%s %s", n, n.Fault.Detail).Run("check")
	case n.IsPrimary():
		if n, err = bestSuccessor(snap, n, shown); err != nil {
			return nil, err
		}
	}
	primary := snap.Node(n.Primary)
	if primary == nil || !primary.Live() {
		return nil, failure.Refused.Errorf("the primary of %s does not answer, so it cannot hand over", n).Run("fix", "--force-failover")
	}
	if err := guard.RequireWholeCopy(primary, n); err != nil {
		return nil, err
	}
	if !n.InSync() {
		return nil, failure.Refused.Errorf("%s is not in sync with its primary", n).Run("check", "--wait", "5m")
	}
	return []plan.Step{{Action: plan.Failover, Node: n.ID, Peer: primary.ID}}, requireReady(snap, primary)
}

// Evacuate plans a failover for each primary on a host or in a zone, to where primaries are fewest.
func Evacuate(snap *topology.Snapshot, place string) ([]plan.Step, error) {
	inside := func(n *topology.Node) bool { return n.IsOn(strings.Trim(place, "[]")) || n.Zone == place }
	if !slices.ContainsFunc(snap.Nodes, inside) {
		places := map[string]bool{}
		for _, n := range snap.Nodes {
			places[n.Addr.Host], places[n.Zone] = true, true
		}
		delete(places, "")
		return nil, failure.Usage.Errorf("no node is on a host or in a zone named %.80q; there are %s", place, text.List(slices.Sorted(maps.Keys(places)))).
			Next("name one of those")
	}
	inZone, onHost := map[string]int{}, map[string]int{}
	count := func(n *topology.Node) { inZone[n.Zone]++; onHost[n.Addr.Host]++ }
	for _, n := range slices.DeleteFunc(snap.Owners(), inside) {
		count(n)
	}
	var steps []plan.Step
	for _, primary := range snap.Owners() {
		if !inside(primary) {
			continue
		}
		candidates := slices.DeleteFunc(snap.ReplicasOf(primary.ID), func(n *topology.Node) bool { return inside(n) || !n.InSync() })
		if len(candidates) == 0 || !primary.Live() {
			return nil, failure.Refused.Errorf("%s has no replica in sync elsewhere", primary).
				Run("add-node", "--replica-of", primary.ID.Short())
		}
		if err := requireReady(snap, primary); err != nil {
			return nil, err
		}
		candidates, err := harmless(snap, primary, candidates)
		if err != nil {
			return nil, err
		}
		successor := slices.MinFunc(candidates, func(a, b *topology.Node) int {
			return cmp.Or(avoiding(a, b, func(n *topology.Node) bool { return unelectable(snap, n) }),
				inZone[a.Zone]-inZone[b.Zone], onHost[a.Addr.Host]-onHost[b.Addr.Host])
		})
		count(successor)
		steps = append(steps, plan.Step{Action: plan.Failover, Node: successor.ID, Peer: primary.ID})
	}
	return steps, nil
}

// requireReady refuses a failover that would drop a move's marks, or that could not win its election.
func requireReady(snap *topology.Snapshot, primary *topology.Node) error {
	owners := snap.Owners()
	voters := slices.DeleteFunc(slices.Clone(owners), func(n *topology.Node) bool { return !n.Live() })
	switch {
	case !primary.Marked().Empty() || len(primary.Jobs) > 0:
		return failure.Refused.Errorf("%s is in the middle of moving slots", primary).Run("check")
	case primary.Slots.Empty():
		return failure.Refused.Errorf("%s has no slots, and servers hold no election for such a primary", primary).Next("give it slots first")
	case 2*len(voters) <= len(owners):
		return failure.Refused.Errorf("only %d of %d primaries answer, too few for an election", len(voters), len(owners)).Run("check")
	}
	return nil
}
