// Package guard has the rules for whether a move is safe. It does no I/O.
package guard

import (
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// Refusal is the error for a finding that blocks a plan.
func Refusal(f health.Finding) error {
	return failure.Refused.Errorf("%s", f.Message).Advise(f.Advice)
}

// Patience is how long a run goes without progress before it gives up: time for the cluster to
// notice a failure, and to elect a replica.
func Patience(snap *topology.Snapshot) time.Duration { return 2*snap.NodeTimeout() + 10*time.Second }

// Blockers is the errors that touch a plan and that running it would not resolve.
func Blockers(snap *topology.Snapshot, findings health.Findings, p plan.Plan) health.Findings {
	ends, targets := map[topology.NodeID]bool{}, map[topology.NodeID]bool{}
	for _, move := range p.Moves {
		ends[move.From], ends[move.To], targets[move.To] = true, true, true
	}
	isEnd := func(id topology.NodeID) bool { return ends[id] }
	moving := p.Moved().Minus(p.Repair)
	return findings.Where(func(f health.Finding) bool {
		switch f.Code {
		case health.NodeDown, health.NodeUnreachable, health.NodeFrozen, health.NodeLoading, health.NodeAuth, health.WrongNode, health.ReplicaLinkDown:
			n := snap.Node(f.Nodes[0])
			return ends[n.ID] || (n.IsReplica() && ends[n.Primary])
		case health.ReplicaIncompatible: // with its link up, it matters only in a target's shard, which has its own guard
			return !snap.Node(f.Nodes[0]).InSync() && ends[f.Nodes[1]]
		case health.GhostNode, health.PeerUnseen:
			return ends[f.Nodes[0]]
		case health.ClusterDown: // an importer can be down only for not knowing that its source has failed over
			return slices.ContainsFunc(f.Nodes, func(id topology.NodeID) bool {
				n := snap.Node(id)
				return ends[id] && (len(n.Importing) == 0 || !slices.ContainsFunc(snap.Nodes, func(o *topology.Node) bool { return o.StateOK }))
			})
		case health.OpenSlot, health.DoubleOwner, health.ViewsDisagree:
			return slices.ContainsFunc(f.Nodes, isEnd) && !f.Slots.Minus(p.Repair).Empty()
		case health.StrandedKeys: // they would come back to life, or crash a Valkey target
			// A node that gives its last slot away turns into a replica, and drops them.
			emptied := ends[f.Nodes[0]] && p.After()[f.Nodes[0]].Empty() && (f.Slots.Empty() || !f.Slots.Minus(p.Repair).Empty())
			return emptied || f.Slots.Overlaps(moving) || (targets[f.Nodes[0]] && snap.Node(f.Nodes[0]).Hidden > 0 && p.Repair.Empty())
		}
		return false
	})
}

// RequireChecksAllowed refuses a plan whose ends would not let ctl see what the other rules need.
func RequireChecksAllowed(snap *topology.Snapshot, p plan.Plan) error {
	for _, move := range p.Moves {
		for _, n := range []*topology.Node{snap.Node(move.From), snap.Node(move.To)} {
			if err := RequireAllowed(n, topology.CheckState, topology.CheckVitals, topology.CheckKeys); err != nil {
				return err
			}
		}
	}
	return nil
}

// RequireAllowed refuses a node that has not let ctl make one of the checks.
func RequireAllowed(n *topology.Node, checks ...topology.Check) error {
	for _, check := range checks {
		if !n.Allowed(check) {
			return failure.Refused.Errorf("%s does not let this user read %s", n, check).Next("allow the user those commands")
		}
	}
	return nil
}
