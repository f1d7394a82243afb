package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

// Proposal is a round as the operator is asked about it.
type Proposal struct {
	Round
	Snapshot     *topology.Snapshot
	Findings     health.Findings
	Prepared     *migrate.Prepared // nil if the round repairs no slot
	Undone, Held []migrate.Obstacle
}

// Empty reports whether the round has nothing that it can do.
func (p *Proposal) Empty() bool { return len(p.Before)+len(p.After) == 0 && p.Prepared == nil }

// Fixer repairs one cluster.
type Fixer struct {
	Options
	Admin admin.Admin
	Mover migrate.Mover
}

// Same reports whether two proposals would make the same changes.
func (p *Proposal) Same(o *Proposal) bool {
	return plan.SameSteps(p.Before, o.Before) && plan.SameSteps(p.After, o.After) && reflect.DeepEqual(p.Repairs, o.Repairs)
}

// Propose observes the cluster and plans the round that follows an earlier one.
func (f Fixer) Propose(ctx context.Context, earlier Round) (*Proposal, error) {
	if err := f.awaitVerdicts(ctx); err != nil {
		return nil, err
	}
	snap, findings, err := f.Mover.Cluster.Diagnose(ctx, f.Mover.Depth())
	if err != nil {
		return nil, err
	}
	if errs := findings.Where(health.Finding.IsError); len(errs) == 1 && errs[0].Code == health.ClusterDown {
		// A node that has just started serves within seconds by itself.
		if err = f.Settle(ctx); err == nil {
			snap, findings, err = f.Mover.Cluster.Diagnose(ctx, f.Mover.Depth())
		}
		if err != nil {
			return nil, err
		}
	}
	if len(snap.Nodes) == 1 && len(snap.Owners()) == 0 && snap.Nodes[0].Keys.Total() == 0 {
		return nil, failure.Refused.Errorf("%s is in no cluster", snap.Nodes[0]).Next("give a member's address, or use ctl create or ctl add-node")
	}
	if err := cmp.Or(f.Zones.Apply(snap), f.Mover.RequireStill(ctx, snap)); err != nil {
		return nil, err
	}
	p := &Proposal{Round: Plan(snap, findings, f.Options, earlier), Snapshot: snap, Findings: findings}
	if !p.canRepair(snap) {
		p.Repairs = plan.Repairs{Blocked: p.Repairs.Blocked, Undecided: p.Repairs.Undecided}
		return p, nil
	}
	for _, n := range snap.LivePrimaries() {
		if !n.Allowed(topology.CheckKeys) {
			return nil, failure.Refused.Errorf("%s does not let this user look for %s", n, topology.CheckKeys).Next("allow the user those commands")
		}
	}
	r, err := f.Mover.PrepareRepair(ctx, snap, p.Repair, f.RollBack)
	p.Prepared, p.Repairs, p.Undone, p.Held = r.Prepared, r.Repairs, r.Undone, r.Held
	return p, err
}

// awaitVerdicts gives the cluster time to notice nodes that have only just died, if the operator
// has asked for something that depends on their being dead.
func (f Fixer) awaitVerdicts(ctx context.Context) error {
	if !f.AcceptDataLoss && !f.ForceFailover {
		return nil
	}
	snap, err := f.Mover.Cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	_, _ = f.Mover.Cluster.Await(ctx, discover.Views, 2*snap.NodeTimeout(), func(snap *topology.Snapshot) error {
		undecided := snap.Where(func(n *topology.Node) bool { return isSilent(n) && !isDead(snap, n) })
		if len(undecided) == 0 {
			return nil
		}
		err := fmt.Errorf("the cluster has not yet given up on %s", text.List(undecided))
		f.Mover.Events.Waiting(err)
		return err
	}) // a node that it still counts as alive is left alone
	return context.Cause(ctx)
}

// Run does the first part of the round that has anything in it.
func (f Fixer) Run(ctx context.Context, p *Proposal) (migrate.Result, error) {
	switch {
	case len(p.Before) > 0:
		return migrate.Result{}, f.Admin.Run(ctx, p.Before)
	case p.Prepared != nil:
		return f.Mover.Run(ctx, p.Prepared)
	}
	// One replica at a time, so that each is in sync before the next leaves its shard.
	removals := slices.DeleteFunc(slices.Clone(p.After), func(s plan.Step) bool { return s.Action != plan.Remove })
	err := f.Admin.Run(ctx, removals)
	for _, step := range p.After[len(removals):] {
		if err == nil {
			err = f.Admin.Run(ctx, []plan.Step{step})
		}
	}
	return migrate.Result{}, err
}

// Settle waits for the errors that a repair leaves behind for a moment: nodes delay serving
// again, and replicas sync.
func (f Fixer) Settle(ctx context.Context) error {
	const longest = 15 * time.Second
	_, _ = f.Mover.Cluster.Await(ctx, discover.Views, longest, func(snap *topology.Snapshot) error {
		errs := health.Examine(snap).Where(health.Finding.IsError)
		passing := errs.With(health.ClusterDown, health.ReplicaLinkDown, health.NodeLoading)
		ownerLost := slices.ContainsFunc(snap.Owners(), isSilent) || !snap.Uncovered().Empty()
		if len(passing) == 0 || ownerLost {
			return nil
		}
		f.Mover.Events.Waiting(errors.New(passing[0].Message))
		return errors.New(passing[0].Message)
	}) // what is left shows in the next round's findings
	return context.Cause(ctx)
}

// Remaining is the error for a proposal that can do nothing more, or nil if the cluster has none.
func (p *Proposal) Remaining(changed bool) error {
	errs := p.Findings.Where(health.Finding.IsError)
	if len(errs) == 0 {
		return nil
	}
	if len(p.Repairs.Blocked)+len(p.Repairs.Undecided)+len(p.Held) == 0 {
		return failure.Incomplete.Errorf("%s that fix cannot repair: %s", text.Count(len(errs), "error"), errs[0].Message).Advise(errs[0].Advice)
	}
	kind := failure.Refused
	if changed {
		kind = failure.Incomplete
	}
	if len(p.Repairs.Undecided) > 0 {
		return plan.UndecidedError(kind, p.Snapshot, p.Repairs.Undecided[0])
	}
	if len(p.Held) > 0 && !p.Held[0].Reversible {
		return kind.Errorf("the keys of %s have to stay where they are: %w", p.Held[0].Slots.Phrase(), p.Held[0].Err).
			Advise(failure.AdviceOf(p.Held[0].Err))
	}
	if len(p.Held) > 0 {
		return kind.Errorf("the move of %s cannot be finished, though every key stays readable: %w", p.Held[0].Slots.Phrase(), p.Held[0].Err).
			Next("%s; or stop the writes to those slots, and undo the move", failure.AdviceOf(p.Held[0].Err).Line(nil)).Run("fix", "--roll-back")
	}
	b := p.Repairs.Blocked[0]
	switch n := p.Snapshot.Node(b.Node); {
	case n.Live() || !isSilent(n):
		return kind.Errorf("%s cannot be repaired until %s is back in step with the cluster", b.Slots.Phrase(), n).Advise(errs[0].Advice)
	case bestReplica(p.Snapshot, n) != nil && !bestReplica(p.Snapshot, n).HasTrustedCopy():
		return kind.Errorf("%s is down, and its replica %s is empty or has not synced since it started, so promoting it would lose the keys of %s",
			n, bestReplica(p.Snapshot, n), b.Slots.Phrase()).
			Next("start the primary again, or give those keys up for good").Run("fix", "--accept-data-loss")
	case bestReplica(p.Snapshot, n) != nil:
		return kind.Errorf("%s is down, and no replica has been elected for %s", n, b.Slots.Phrase()).
			Next("start it again, or promote its replica").Run("fix", "--force-failover")
	default:
		return kind.Errorf("%s is down with no live replica, and with it the keys of %s", n, b.Slots.Phrase()).
			Next("start it again, or give those keys up for good").Run("fix", "--accept-data-loss")
	}
}
