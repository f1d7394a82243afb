package fix

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// awaitVerdicts gives the cluster time to notice nodes that have only just died, if the operator
// has asked for something that depends on their being dead.
func (o Options) awaitVerdicts(ctx context.Context, s *operation.Session) error {
	if !o.AcceptDataLoss && !o.ForceFailover {
		return nil
	}
	snap, err := s.Cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	_, _ = s.Cluster.Await(ctx, discover.Views, 2*snap.NodeTimeout(), func(snap *topology.Snapshot) error {
		undecided := snap.Where(func(n *topology.Node) bool { return isSilent(n) && !isDead(snap, n) && !snap.OutOfReach(n) })
		if len(undecided) == 0 {
			return nil
		}
		err := fmt.Errorf("the cluster has not yet marked %s as failing", text.List(undecided))
		s.Events.Waiting(err)
		return err
	}) // a node that it still counts as alive is left alone
	return context.Cause(ctx)
}

// settle waits for the errors that a repair leaves behind for a moment: nodes delay serving
// again, and replicas sync.
func settle(ctx context.Context, s *operation.Session) error {
	const longest = 15 * time.Second
	_, _ = s.Cluster.Await(ctx, discover.Views, longest, func(snap *topology.Snapshot) error {
		errs := health.Examine(snap).Where(health.Finding.IsError)
		passing := errs.With(health.ClusterDown, health.ReplicaLinkDown, health.NodeLoading)
		ownerLost := slices.ContainsFunc(snap.Owners(), isSilent) || !snap.Uncovered().Empty()
		if len(passing) == 0 || ownerLost {
			return nil
		}
		s.Events.Waiting(errors.New(passing[0].Message))
		return errors.New(passing[0].Message)
	}) // what is left shows in the next round's findings
	return context.Cause(ctx)
}

// diagnose waits out what passes by itself: a node that has just started serves within seconds.
func (o Options) diagnose(ctx context.Context, s *operation.Session) (*topology.Snapshot, health.Findings, error) {
	if err := o.awaitVerdicts(ctx, s); err != nil {
		return nil, nil, err
	}
	snap, findings, err := s.Cluster.Diagnose(ctx, s.Mover().Depth())
	if errs := findings.Where(health.Finding.IsError); len(errs) != 1 || errs[0].Code != health.ClusterDown {
		return snap, findings, err
	}
	if err := settle(ctx, s); err != nil {
		return nil, nil, err
	}
	return s.Cluster.Diagnose(ctx, s.Mover().Depth())
}
