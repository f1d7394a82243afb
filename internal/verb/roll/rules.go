package roll

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
)

// requireHealthy is nil when the cluster can spare a node. It excuses a replica that is due and
// cannot read the data of a primary that is not: only its own restart can change that.
func requireHealthy(snap *topology.Snapshot, findings health.Findings, due Due) error {
	excused := func(id topology.NodeID) bool {
		n, primary := snap.Node(id), snap.PrimaryOf(id)
		return due[id] && n != nil && n.Live() && primary != nil && primary.Live() && !due[primary.ID] && !guard.CanFollow(primary, n)
	}
	for _, f := range findings {
		if len(f.Nodes) > 0 && (f.Code == health.ReplicaIncompatible || f.Code == health.ReplicaLinkDown) && excused(f.Nodes[0]) {
			continue
		}
		if f.IsError() || f.Code == health.RunningMigration {
			return errors.New(f.Message)
		}
	}
	for _, n := range snap.Nodes {
		switch {
		case !n.Live():
			return fmt.Errorf("%s %s", n, n.Fault.Detail)
		case n.RunID == "":
			return fmt.Errorf("%s does not let this user run INFO, so ctl cannot tell when it has restarted", n)
		case n.IsReplica() && !excused(n.ID):
			if err := admin.Synced(snap, n.ID); err != nil {
				return err
			}
		}
	}
	return admin.Serving(snap, topology.IDs(snap.Nodes)...)
}

// requireRestartable looks at the role that the node has now.
func requireRestartable(snap *topology.Snapshot, n *topology.Node, step Step) error {
	switch {
	case !n.IsPrimary() || n.Slots.Empty():
		return nil
	case !step.Downtime || len(snap.ReplicasOf(n.ID)) > 0:
		return fmt.Errorf("%s was not restarted, because roles have changed and it is a primary with slots", n)
	}
	return requirePersistence(n)
}

// requireNoOtherRestart catches a command that restarts more than its node, such as all those on a host.
func requireNoOtherRestart(before, now *topology.Snapshot, step Step) error {
	for _, n := range now.Live() {
		if old := before.Node(n.ID); old != nil && continuity.Of(n).Lineage(continuity.Of(old)).Restarted && (step.Kind != Restart || n.ID != step.Node) {
			return failure.Incomplete.Errorf("%s restarted unexpectedly: it had %s, and now has %s", n, text.Count(old.Keys.Total(), "key"), text.Number(n.Keys.Total())).
				Next("check its data, and make sure that the command restarts only the node that it is given")
		}
	}
	return nil
}

func requirePersistence(n *topology.Node) error {
	if !n.Allowed(topology.CheckSettings) {
		return failure.Refused.Errorf("%s has no replica, and does not let this user see whether it keeps its data on disk", n).Next("allow the user CONFIG GET")
	}
	if n.Settings[topology.AppendOnly] != "yes" && n.Settings[topology.SavePoints] == "" {
		return failure.Refused.Errorf("%s has no replica, no append-only file and no save points, so it would come back empty", n).
			Next("add a replica with ctl add-node --replica-of %s, or turn persistence on, in its configuration file too", n.ID.Short())
	}
	return nil
}

// objection says why a replica should not take over from its primary, or is nil.
type objection func(snap *topology.Snapshot, n *topology.Node) error

func unfitToServe(snap *topology.Snapshot, n *topology.Node) error {
	switch {
	case !n.InSync():
		return fmt.Errorf("%s is not in sync", n)
	case n.RefusesWrites() != nil:
		return fmt.Errorf("%s %s", n, n.RefusesWrites().Why)
	}
	return guard.RequireWholeCopy(snap.Node(n.Primary), n)
}

// unfitToLead leaves out the old primary, which is about to be restarted.
func unfitToLead(snap *topology.Snapshot, n *topology.Node) error {
	for _, other := range snap.ReplicasOf(n.Primary) {
		if err := guard.RequireFollower(n, other); other != n && err != nil {
			return err
		}
	}
	return unfitToServe(snap, n)
}

// successor is the preferred replica if it is fit. The choice ignores offsets, so that it is the same at each look.
func successor(snap *topology.Snapshot, primary *topology.Node, preferred topology.NodeID, unfit objection) (*topology.Node, error) {
	replicas := snap.ReplicasOf(primary.ID)
	if len(replicas) == 0 {
		return nil, fmt.Errorf("%s no longer has a replica", primary)
	}
	fit := slices.DeleteFunc(slices.Clone(replicas), func(n *topology.Node) bool { return unfit(snap, n) != nil })
	if len(fit) == 0 {
		return nil, failure.Refused.Errorf("no replica can safely replace %s: %v", primary, unfit(snap, replicas[0])).Next("correct that first")
	}
	rank := func(n *topology.Node) int {
		switch {
		case n.ID == preferred:
			return 0
		case n.Has(topology.FlagNoFailover):
			return 3
		case n.Addr.Host == primary.Addr.Host:
			return 2
		}
		return 1
	}
	return slices.MinFunc(fit, func(a, b *topology.Node) int { return rank(a) - rank(b) }), nil
}

// unexplainedLoss counts the keys that a primary lacks after its restart, beyond those that have
// expired, been evicted as before, or been removed by clients since.
func unexplainedLoss(before, after continuity.Mark, hasAOF bool) int64 {
	since := after.Since(before)
	wasEvicting := before.Memory.Evicted > 0 && before.Memory.Max <= after.Memory.Max
	if since.Evicted > 0 && !wasEvicting {
		return since.Evicted // its configuration file has a lower maxmemory
	}
	if !hasAOF && after.Disk.LoadedKeys >= 0 {
		return max(before.Keys.Total()-after.Disk.LoadedKeys-after.Disk.ExpiredAtLoad, 0)
	}
	return max(before.Keys.Total()-after.Keys.Total()-since.MostRemoved(), 0)
}
