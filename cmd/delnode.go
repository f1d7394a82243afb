package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/verb/delnode"
)

type delNodeFlags struct {
	moveFlags
	drain, useEmpty bool
	wait            time.Duration
}

func (a *app) delNodeCommand() *cobra.Command {
	var f delNodeFlags
	command := &cobra.Command{
		Use:   "del-node ADDR NODE",
		Short: "Remove a node, dead or alive",
		Long: `Remove a node and have every member forget it. A live one is reset and left
running; its replicas get other primaries. A node with slots is refused, unless
--drain first moves them to the primaries that have fewest.`,
		Example: `  ctl del-node 10.0.0.1:6379 10.0.0.4:6379 --drain
  ctl del-node 10.0.0.1:6379 3f9a0c12 --yes`,
		RunE: func(command *cobra.Command, args []string) error { return a.delNode(command.Context(), args, &f) },
	}
	command.Flags().BoolVar(&f.drain, "drain", false, "move the node's slots away first")
	command.Flags().BoolVar(&f.useEmpty, "use-empty-primaries", false, "let --drain use primaries that have no slots")
	f.register(command)
	waitFlag(command, &f.wait)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}

func (a *app) delNode(ctx context.Context, args []string, f *delNodeFlags) error {
	addr, names, err := a.address(args, 1)
	if err = cmp.Or(err, f.validate()); err != nil {
		return err
	}
	cluster, snap, err := a.observe(ctx, addr, toChange, discover.Views)
	if err != nil {
		return err
	}
	n, err := snap.Resolve(names[0])
	if (errors.Is(err, topology.ErrUnknownNode) && isRemoved(ctx, cluster, names[0])) || (err == nil && len(snap.Nodes) == 1 && n.Slots.Empty()) {
		a.ui.RecordSteps(nil)
		a.ui.Say("%s is not a member of a cluster with %s, so there is nothing to remove.", names[0], snap.Nodes[0])
		return nil
	}
	if err != nil {
		return err
	}
	id, replicas := n.ID, topology.IDs(snap.ReplicasOf(n.ID))
	drained := f.drain && n.Live() && n.IsPrimary() && !n.Slots.Empty()
	if drained {
		if snap, err = a.drain(ctx, cluster, id, f); snap == nil {
			return err
		}
		a.yes = true // the removal was announced with the moves
	}
	return afterChanges(drained, a.remove(ctx, a.admin(cluster, f.wait), snap, id, replicas))
}

// isRemoved tells a second run from a typo: the name is a whole id, or the address of a node that stands alone.
func isRemoved(ctx context.Context, cluster *discover.Cluster, name string) bool {
	seed, err := topology.ParseSeed(name)
	if err != nil {
		return topology.NodeID(name).Valid()
	}
	nodes, err := cluster.Examine(ctx, []topology.Addr{seed.Addr}, discover.Views)
	return err == nil && len(nodes[0].View.Members) == 1
}

// drain returns the cluster afterwards, or nil if the slots have not moved.
func (a *app) drain(ctx context.Context, cluster *discover.Cluster, id topology.NodeID, f *delNodeFlags) (*topology.Snapshot, error) {
	done, err := a.move(ctx, cluster, movement{
		moveFlags: &f.moveFlags,
		planner: func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
			return delnode.Drain(snap, id, f.useEmpty, pinned)
		},
		explain: func(p *migrate.Prepared) {
			a.ui.Say("Then %s is removed, and any replicas that it has get other primaries.", p.Snapshot.Name(id))
		},
		rest: func(migrate.Result) string {
			return suggest("del-node", append([]string{string(id)}, a.givenFlags()...)...)
		},
	})
	if !done {
		return nil, err
	}
	// An atomic migration leaves the source to delete its copies in the background.
	snap, err := cluster.Await(ctx, discover.Views, f.wait, func(snap *topology.Snapshot) error {
		if n := snap.Node(id); n != nil && n.IsPrimary() && n.Keys.Total() > 0 {
			return fmt.Errorf("%s still holds keys", n)
		}
		return nil
	})
	if err != nil {
		return nil, stepsStopped(err)
	}
	return snap, a.zones.Apply(snap)
}

func (a *app) remove(ctx context.Context, runner admin.Admin, snap *topology.Snapshot, id topology.NodeID, replicas []topology.NodeID) error {
	n := snap.Node(id)
	if n == nil {
		return nil
	}
	steps, err := delnode.Plan(snap, n, replicas)
	if err != nil {
		return err
	}
	again := a.sameSteps(ctx, runner.Cluster, steps, func(snap *topology.Snapshot) ([]plan.Step, error) {
		if snap.Node(id) == nil {
			return nil, nil
		}
		return delnode.Plan(snap, snap.Node(id), replicas)
	})
	if ok, err := a.confirmSteps(ctx, runner.Cluster, snap, steps, again); !ok {
		return err
	}
	a.redisCLILine(">>> Removing node %s from cluster %s", id, snap.Live()[0])
	if err := runner.Run(ctx, steps); err != nil {
		return stepsStopped(err)
	}
	a.ui.Done("%s is removed, and every node that answers has forgotten it.", n)
	if absent := snap.Where(func(m *topology.Node) bool { return !m.Live() }); len(absent) > 0 {
		a.ui.Notice(event.Notice{Text: fmt.Sprintf("%s did not answer; a node that returns with its old nodes.conf can bring the removed one back", text.List(absent))})
	}
	return nil
}
