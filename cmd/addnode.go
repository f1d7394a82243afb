package cmd

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/rebalance"
)

type addNodeFlags struct {
	addnode.Options
	moves     moveFlags
	rebalance bool
	wait      time.Duration
}

func (a *app) addNodeCommand() *cobra.Command {
	var f addNodeFlags
	command := &cobra.Command{
		Use:   "add-node NEW ADDR",
		Short: "Join a node, as a primary or a replica",
		Long: `Join an empty node to the cluster. A primary gets the cluster's function
libraries. A replica goes to the primary that needs one most, on another host.
It returns when every member knows the node and it is ready.`,
		Example: `  ctl add-node 10.0.0.4:6379 10.0.0.1:6379 --rebalance
  ctl add-node 10.0.0.5:6379 10.0.0.1:6379 --replica`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.addNode(command.Context(), args, &f) },
	}
	command.Flags().BoolVar(&f.Replica, "replica", false, "join as a replica")
	command.Flags().StringVar(&f.ReplicaOf, "replica-of", "", "join as a replica of `NODE`")
	command.Flags().BoolVar(&f.rebalance, "rebalance", false, "then give every primary, this one included, an even share")
	f.moves.register(command)
	waitFlag(command, &f.wait)
	a.zoneFlag(command)
	a.changeFlags(command)
	return command
}

func (a *app) addNode(ctx context.Context, args []string, f *addNodeFlags) error {
	f.Replica = f.Replica || a.command.Flags().Changed("replica-of")
	if f.Replica && f.rebalance {
		return usagef("a replica takes no slots, so there is nothing to rebalance").Next("leave out --rebalance")
	}
	cluster, snap, n, err := a.meet(ctx, args, &f.moves)
	if err != nil {
		return err
	}
	steps, err := addnode.Plan(snap, n, f.Options)
	if err != nil {
		return err
	}
	balance := rebalanceFlags{moveFlags: f.moves, metric: plan.BySlots}
	balance.Weights, balance.Threshold = []rebalance.Weight{{Node: string(n.ID), Value: 1}}, defaultThreshold
	preview := func(snap *topology.Snapshot, n *topology.Node) (*migrate.Prepared, error) {
		return a.mover(cluster, &f.moves).PrepareJoining(ctx, snap, n, func(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
			outcome, err := balance.Plan(snap, pinned)
			return outcome.Plan, err
		})
	}
	if f.rebalance && len(steps) > 0 {
		if balance.confirmed, err = preview(snap, n); err != nil {
			return err
		}
		a.ui.Plan(balance.confirmed, nil)
	}
	again := func() (bool, error) {
		snap, n, err := a.readBoth(ctx, cluster, n.Dial)
		if err != nil {
			return false, err
		}
		now, err := addnode.Plan(snap, n, f.Options)
		if err != nil || balance.confirmed == nil {
			return plan.SameSteps(now, steps), err
		}
		moves, err := preview(snap, n)
		return err == nil && plan.SameSteps(now, steps) && moves.Same(balance.confirmed), err
	}
	if ok, err := a.confirmSteps(ctx, cluster, snap.With(n), steps, again); !ok && (len(steps) > 0 || !f.rebalance || err != nil) {
		return err
	}
	if !a.simulate {
		if err := addnode.Run(ctx, a.admin(cluster, f.wait), snap, n, f.Options, steps); err != nil {
			return stepsStopped(err)
		}
		a.ui.Record(struct {
			Node topology.NodeID `json:"node"`
		}{n.ID})
		a.ui.Done("%s is a member, with id %s.", n, n.ID.Short())
		a.redisCLILine("[OK] New node added correctly.")
	}
	if !f.rebalance {
		return nil
	}
	a.yes = a.yes || len(steps) > 0 // the moves were shown with the steps
	rest := suggest("rebalance", "--weight", string(n.ID)+"=1", "--threshold", "0")
	return afterChanges(len(steps) > 0, a.rebalance(ctx, cluster, &balance, rest))
}

// meet reads the cluster and the new node, which may be a member already.
func (a *app) meet(ctx context.Context, args []string, m *moveFlags) (*discover.Cluster, *topology.Snapshot, *topology.Node, error) {
	addr, _, err := a.address(args[1:], 0)
	if err = cmp.Or(err, m.validate()); err != nil {
		return nil, nil, nil, err
	}
	seed, err := topology.ParseSeed(args[0])
	if err != nil {
		return nil, nil, nil, usagef("%w", err).Next("write the new node as host:port")
	}
	cluster, err := a.connect(ctx, addr, toChange, seed)
	if err == nil {
		err = a.redisCLICheck(ctx, cluster)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	snap, n, err := a.readBoth(ctx, cluster, seed.Addr)
	return cluster, snap, n, err
}

func (a *app) readBoth(ctx context.Context, cluster *discover.Cluster, addr topology.Addr) (*topology.Snapshot, *topology.Node, error) {
	nodes, err := a.examine(ctx, cluster, []topology.Addr{addr})
	if err != nil {
		return nil, nil, err
	}
	snap, err := cluster.Snapshot(ctx, discover.Full)
	if err != nil {
		return nil, nil, err
	}
	n := nodes[0]
	if member := snap.Node(n.ID); member != nil && member.Live() {
		n = member
	}
	return snap, n, a.zones.Apply(snap.With(n))
}
