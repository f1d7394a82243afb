package fix

import (
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// rewiringSteps teaches nodes their own addresses, and attaches chained replicas to their primaries.
func rewiringSteps(snap *topology.Snapshot, findings health.Findings) (steps []plan.Step) {
	for _, f := range findings.With(health.WrongAddress) {
		if peer := snap.WitnessOfStaleIP(snap.Node(f.Nodes[0])); peer != nil {
			steps = append(steps, plan.Step{Action: plan.LearnAddress, Node: f.Nodes[0], Peer: peer.ID})
		}
	}
	for _, f := range findings.With(health.ChainedReplica) {
		if primary := health.NewPrimaryFor(snap, snap.Node(f.Nodes[0])); primary != nil {
			steps = append(steps, plan.Step{Action: plan.Replicate, Node: f.Nodes[0], Peer: primary.ID})
		}
	}
	return steps
}
