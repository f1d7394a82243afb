package ui

import (
	"fmt"
	"path/filepath"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/transfer/folder"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/internal/verb/backup"
	"github.com/ctl/ctl/internal/verb/call"
	"github.com/ctl/ctl/internal/verb/config"
	"github.com/ctl/ctl/internal/verb/delnode"
	"github.com/ctl/ctl/internal/verb/ensure"
	"github.com/ctl/ctl/internal/verb/failover"
	"github.com/ctl/ctl/internal/verb/importer"
	"github.com/ctl/ctl/internal/verb/roll"
	"github.com/ctl/ctl/rebalance"
)

// plan prints what an action will do. wanted is true if somebody is going to read it before it runs.
func (u *UI) plan(action operation.Action, wanted bool) {
	switch a := action.(type) {
	case *create.Action:
		u.formation(a.Formation)
		return
	case *fix.Repair:
		u.repairs(a)
		return
	case *delnode.Removal:
		u.removalReading(a)
	case *call.Command:
		if wanted {
			u.Say("This would run on %s (%s):", text.Count(len(a.Nodes), "node"), text.List(a.Nodes))
			u.Line("  %s", text.Shell(call.Shown(a.Words)...))
			if a.Danger == call.Stalls {
				u.Say("It changes nothing, but each node answers no client until it has gone through all its keys.")
			}
		}
	case *call.Timeout:
		u.Say("Set cluster-node-timeout from %s to %s on %s.", a.Snapshot.NodeTimeout(), a.To, text.Count(len(a.Snapshot.Nodes), "node"))
	case *config.Update:
		u.updatePlan(a)
	case *backup.Action:
		for _, shard := range a.Shards {
			if shard.ReadFrom != shard.Node {
				u.Say("Read the shard of %s from its replica %s.", a.Snapshot.Node(shard.Node), a.Snapshot.Node(shard.ReadFrom))
			}
		}
		if wanted {
			u.backupFiles(a)
		}
	case *roll.Action:
		u.rollPlan(a)
	case *importer.Action:
		u.transferPlan(a.Job)
	}
	if steps := operation.StepsOf(action); steps != nil {
		u.steps(steps)
	}
	if moves := operation.MovesOf(action); moves != nil {
		u.movePlan(moves.Plan, moves.Load)
		if balance, ok := action.(*rebalance.Moves); ok {
			u.explainRebalance(balance)
		}
		if moves.Plan.Empty() {
			u.Say("Nothing to move.")
		}
	}
}

// result prints what an action did, whether or not it finished.
func (u *UI) result(action operation.Action, finished bool) {
	if moves := operation.MovesOf(action); moves != nil && moves.Result != nil {
		u.moveResult(moves.Result, finished)
	}
	switch a := action.(type) {
	case *fix.Verdict:
		u.fixVerdict(a)
	case *config.Update:
		u.updateResult(a, finished)
	case *call.Command:
		u.replies(a.Outcomes)
		u.noteUnsaved(a.Words)
	case *call.Timeout:
		u.replies(a.Outcomes)
	case *importer.Action:
		u.transferResult(a.Job, a.Result)
	case *roll.Action:
		if !finished {
			u.rollStopped(a)
		}
	}
	if finished {
		u.success(action)
	}
}

func (u *UI) success(action operation.Action) {
	switch a := action.(type) {
	case *create.Action:
		u.Done("the cluster of %s is ready.", text.Count(len(a.Snapshot.Nodes), "node"))
	case *addnode.Join:
		u.Done("%s is a member, with id %s.", a.Node, a.Node.ID.Short())
		if a.Promoted {
			u.Say("It is now a primary with slots, as after a failover, and stays one.")
		}
		if a.StaysEmpty && !u.IsRedisCLI() {
			u.next(&u.out, "", advice.Say("it has no slots yet; to give it a share").Run("rebalance", "--use-empty-primaries"))
		}
	case *delnode.Removal:
		u.removed(a)
	case *roll.Action:
		u.rolled(a)
	case *failover.Promotion:
		u.promoted(a)
	case *ensure.Verdict:
		u.ensured(a)
	case *backup.Action:
		u.backupFiles(a)
		u.Done("saved and verified %s.", text.Count(len(a.Shards), "shard"))
	}
}

// removalReading says how the arguments were understood, where that could surprise.
func (u *UI) removalReading(r *delnode.Removal) {
	for _, name := range r.Gone {
		u.Say("%s is not a member of a cluster with %s, so there is nothing to remove.", name, r.Snapshot.Nodes[0])
	}
	if r.Stays != nil && len(r.Nodes) > 0 {
		all := r.Stays.String()
		for _, n := range r.Nodes {
			all += "," + n.String()
		}
		u.Say("This removes only %s. %s is just the cluster's address, and stays. To remove it too, join the nodes with a comma: %s",
			text.List(r.Nodes), r.Stays, all)
	}
}

func (u *UI) removed(r *delnode.Removal) {
	if len(r.Nodes) == 0 {
		return
	}
	for _, n := range r.Nodes {
		u.Done("%s is removed, and every node that answers has forgotten it.", n)
	}
	if absent := r.Snapshot.Where(func(n *topology.Node) bool { return !n.Live() }); len(absent) > 0 {
		u.aside(fmt.Sprintf("%s did not answer; a node that returns with its old nodes.conf can bring the removed one back", text.List(absent)))
	}
}

func (u *UI) promoted(p *failover.Promotion) {
	if p.Evacuation {
		u.Done("no primary with slots is left on %s.", p.Name)
		return
	}
	u.Done("%s is the primary, and %s is in sync with it.", p.Snapshot.Name(p.List[0].Node), p.Snapshot.Name(p.List[0].Peer))
}

func (u *UI) backupFiles(a *backup.Action) {
	for _, f := range a.Shards {
		u.Line("%s", filepath.Join(a.Dir, f.File))
	}
	u.Line("%s", filepath.Join(a.Dir, folder.ManifestFile))
	u.Line("%s", filepath.Join(a.Dir, folder.LayoutFile))
}
