package migrate

import (
	"context"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// verify adds, to a snapshot with nothing left to do, that all views agree, that the targets'
// replicas have the keys, and that the ledger accounts for them.
func (r *run) verify(ctx context.Context, snap *topology.Snapshot) (done bool, err error) {
	var involved []topology.NodeID
	for _, first := range r.goal.Involved() {
		involved = append(involved, first.ID)
		if n := r.goal.PrimaryNow(snap, first.ID); n != nil {
			involved = append(involved, n.ID)
		}
	}
	agreement := topology.Among(involved...)
	agreement.Ignore = slot.All().Minus(r.goal.Scope)
	if len(agreement.Gaps(snap)) > 0 {
		return false, r.agree(ctx, agreement, nil)
	}
	for _, share := range r.goal.Plan.Nodes {
		if n := r.goal.PrimaryNow(snap, share.ID); n != nil && !r.shared.Ledger.OpenedTowards(share.ID).Empty() {
			if err := r.verifyTarget(ctx, snap, n, r.shared.Ledger.Unreplicated(share.ID).Intersect(n.Slots)); err != nil {
				return false, err
			}
		}
	}
	if err := r.shared.Lost.First(); err != nil {
		return false, err
	}
	if err := r.vouch(ctx, snap); err != nil {
		return false, err
	}
	// A snapshot does not read all nodes at one moment, and a former primary takes a moment to follow
	// its heir. A loss therefore counts only if the next snapshot shows it too.
	confirmed := r.sawLoss
	if r.sawLoss = len(r.losses(snap)) > 0; r.sawLoss && confirmed {
		return false, pair.ErrKeysMissing
	}
	return !r.sawLoss, nil
}

// verifyTarget also covers the slots whose pair was cut off before it could count them.
func (r *run) verifyTarget(ctx context.Context, snap *topology.Snapshot, n *topology.Node, uncounted slot.Set) error {
	if r.shared.Tracker.KeysSent() > 0 {
		if err := guard.RequireNoEviction(r.goal.Start.Node(n.ID), n.Memory); err != nil {
			return err
		}
	}
	r.noteLostRedundancy(snap, []plan.Move{{To: n.ID}})
	p := pair.New(ctx, r.shared, snap, plan.Move{From: n.ID, To: n.ID}, nil)
	return p.ConfirmArrival(uncounted)
}

func (r *run) primaryIn(snap *topology.Snapshot) ledger.PrimaryOf {
	return func(first topology.NodeID) *topology.Node { return r.goal.PrimaryNow(snap, first) }
}

func (r *run) losses(snap *topology.Snapshot) []ledger.Loss {
	return r.shared.Ledger.Losses(snap, r.primaryIn(snap))
}
