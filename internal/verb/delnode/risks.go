package delnode

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Risks is what the cluster loses by the steps. drained is the cluster once the slots have moved.
func Risks(before, drained *topology.Snapshot, steps []plan.Step) (risks []advice.Risk) {
	leaves := func(n *topology.Node) bool {
		return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action == plan.Remove && s.Node == n.ID })
	}
	for _, primary := range drained.Owners() {
		replicas := drained.ReplicasOf(primary.ID)
		keepsOne := slices.ContainsFunc(replicas, func(r *topology.Node) bool { return r.InSync() && !leaves(r) })
		gainsOne := slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Peer == primary.ID })
		if slices.ContainsFunc(replicas, leaves) && !keepsOne && !gainsOne {
			risks = append(risks, advice.Risk(fmt.Sprintf("%s loses its last replica that could take over; with no replica, its keys are lost or out of reach if it fails", primary)))
		}
	}
	return append(risks, electionRisks(before, drained)...)
}

func electionRisks(before, drained *topology.Snapshot) (risks []advice.Risk) {
	owners, shards := len(drained.Owners()), placement.ShardsOf(drained)
	if !slices.ContainsFunc(before.Owners(), func(n *topology.Node) bool { return drained.Node(n.ID).Slots.Empty() }) {
		return nil
	}
	const consequence = "the remaining primaries are not the majority (quorum) that an election needs, so no replica can take over"
	if voters := len(shards); 2*(voters-1) <= owners {
		left := fmt.Sprintf("slots will be on only %d of the primaries", owners)
		if voters < owners {
			left += fmt.Sprintf(", with %s down", text.Number(int64(owners-voters)))
		}
		return []advice.Risk{advice.Risk(left + "; if one fails, " + consequence)}
	}
	known := placement.Risks(placement.ShardsOf(before))
	for _, r := range placement.Risks(shards) {
		if r.Excess > 0 && !slices.ContainsFunc(known, func(k placement.Risk) bool { return k.Domain == r.Domain && k.Excess > 0 }) {
			risks = append(risks, advice.Risk(fmt.Sprintf("%s will have %d of the %d primaries; if it fails, %s", r.Domain, len(r.Primaries), owners, consequence)))
		}
	}
	return risks
}
