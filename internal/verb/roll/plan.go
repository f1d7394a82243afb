// Package roll restarts every node through the operator's command, one at a time.
package roll

import (
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
)

// Kind is what a step does. Its value is its name in JSON.
type Kind string

// The kinds, each done to a Step's Node.
const (
	Restart  Kind = "restart"
	Failover Kind = "failover" // it takes over from Peer, which is to be restarted
	Failback Kind = "failback" // it takes its slots back from Peer
)

// Step is one restart, or one change of roles.
type Step struct {
	Kind Kind            `json:"action"`
	Node topology.NodeID `json:"node"`
	Peer topology.NodeID `json:"peer,omitempty"`
	// Downtime marks the restart of a primary with slots and no replica.
	Downtime bool `json:"downtime,omitempty"`
	Done     bool `json:"done"`
}

// Goal is what a roll has to reach.
type Goal struct {
	Due            Due
	Primaries      []topology.NodeID // of an earlier run, to be primaries again
	AcceptDowntime bool
}

// Due is the nodes that have yet to restart.
type Due map[topology.NodeID]bool

// DueAt is the nodes that may have started before the cutoff, or all if that is zero. asked is a
// time just before the snapshot. Only uptimes count, so the servers' clocks may be wrong.
func DueAt(snap *topology.Snapshot, asked, cutoff time.Time) Due {
	due := Due{}
	for _, n := range snap.Nodes {
		if cutoff.IsZero() || !n.Live() || asked.Add(-n.LongestUptime).Before(cutoff) {
			due[n.ID] = true
		}
	}
	return due
}

// Plan orders the steps: every replica, and then one shard after another. A primary takes its slots
// back as soon as it can, so that a run which stops leaves at most one shard out of place.
func Plan(snap *topology.Snapshot, goal Goal) ([]Step, error) {
	var displaced, replicas, primaries []Step
	for _, primary := range snap.Primaries() {
		var restarts []Step
		for _, n := range snap.ReplicasOf(primary.ID) {
			if goal.Due[n.ID] {
				restarts = append(restarts, Step{Kind: Restart, Node: n.ID})
			}
		}
		final := finalPrimary(snap, primary, goal)
		switch {
		case goal.Due[primary.ID]:
			steps, err := planPrimary(snap, primary, final, goal.AcceptDowntime)
			if err != nil {
				return nil, err
			}
			replicas, primaries = append(replicas, restarts...), append(primaries, steps...)
		case final != primary:
			displaced = append(append(displaced, restarts...), Step{Kind: Failback, Node: final.ID, Peer: primary.ID})
		default:
			replicas = append(replicas, restarts...)
		}
	}
	return slices.Concat(displaced, replicas, primaries), nil
}

// finalPrimary is the node that should be the shard's primary in the end.
func finalPrimary(snap *topology.Snapshot, primary *topology.Node, goal Goal) *topology.Node {
	if primary.Slots.Empty() { // servers hold no election for it
		return primary
	}
	shard := snap.LiveShardOf(primary)
	if i := slices.IndexFunc(shard, func(n *topology.Node) bool { return slices.Contains(goal.Primaries, n.ID) }); i >= 0 {
		return shard[i]
	}
	// A roll restarts a shard's primary last, so that is the one node which it has left.
	if left := slices.DeleteFunc(shard, func(n *topology.Node) bool { return !goal.Due[n.ID] }); len(left) == 1 {
		return left[0]
	}
	return primary
}

func planPrimary(snap *topology.Snapshot, primary, final *topology.Node, acceptDowntime bool) ([]Step, error) {
	restart := Step{Kind: Restart, Node: primary.ID}
	if primary.Slots.Empty() {
		return []Step{restart}, nil
	}
	if len(snap.ReplicasOf(primary.ID)) == 0 {
		if !acceptDowntime {
			return nil, failure.Refused.Errorf("%s has no replica, so its slots would be down while it restarts", primary).
				Next("add a replica with ctl add-node --replica-of %s, or add --accept-downtime", primary.ID.Short())
		}
		restart.Downtime = true
		return []Step{restart}, requirePersistence(primary)
	}
	// What the replicas can read is not known until they have restarted.
	promoted, err := successor(snap, primary, final.ID, unfitToServe)
	if err != nil {
		return nil, err
	}
	steps := []Step{{Kind: Failover, Node: promoted.ID, Peer: primary.ID}, restart}
	if promoted != final {
		steps = append(steps, Step{Kind: Failback, Node: final.ID, Peer: promoted.ID})
	}
	return steps, nil
}

// Risks is what clients will notice of the steps.
func Risks(snap *topology.Snapshot, steps []Step) (risks []advice.Risk) {
	for _, step := range steps {
		if step.Downtime {
			risks = append(risks, advice.Risk(fmt.Sprintf(
				"%s has no replica: its writes are paused while it saves, and its slots are down while it restarts (all slots may be, with cluster-require-full-coverage)", snap.Name(step.Node))))
		}
	}
	for _, n := range snap.Owners() {
		needed, replicas := n.Settings.Int(topology.MinReplicas, 0), snap.ReplicasOf(n.ID)
		restarts := slices.ContainsFunc(steps, func(s Step) bool { return s.Kind == Restart && snap.PrimaryOf(s.Node) == n })
		if restarts && needed > 0 && needed >= int64(len(replicas)) {
			risks = append(risks, advice.Risk(fmt.Sprintf("the shard of %s has min-replicas-to-write %d, so it refuses writes while one of its nodes restarts", n, needed)))
		}
	}
	return risks
}
