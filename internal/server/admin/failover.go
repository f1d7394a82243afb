package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// awaitFailover returns once the old primary and its other replicas follow the new one, so that the
// shard has its replicas back before any next step.
func (a Admin) awaitFailover(ctx context.Context, before *topology.Snapshot, step plan.Step) error {
	if err := a.Promote(ctx, step.Node, step.Peer); err != nil {
		return err
	}
	others := before.Where(func(n *topology.Node) bool { return n.InSync() && n.Primary == step.Peer && n.ID != step.Node })
	return a.AwaitSync(ctx, append(topology.IDs(others), step.Peer)...)
}

// Promote has a replica take over from its live primary, and the other replicas follow it. It does
// not wait for any node to sync.
func (a Admin) Promote(ctx context.Context, replica, primary topology.NodeID) error {
	p := &promotion{Admin: a, began: time.Now()}
	for {
		err := p.await(ctx, replica, primary)
		// Time that was spent on old votes does not count, unless the operator set the limit.
		waitedForVotes := p.heldBack && a.ExtendsWait && ctx.Err() == nil
		if err == nil || p.final != nil || !waitedForVotes {
			return cmp.Or(p.final, err)
		}
		p.heldBack = false
	}
}

// promotion is the attempts to promote one replica.
type promotion struct {
	Admin
	began, lastAttempt time.Time
	attempts           int
	mustElect          bool  // the shard cannot be handed over
	heldBack           bool  // it has waited for old votes to lapse, which they do within a bound
	final              error // ends the attempts
	inSync             []topology.NodeID
}

func (p *promotion) await(ctx context.Context, replica, primary topology.NodeID) error {
	return p.Agree(ctx, topology.Among(replica, primary), func(snap *topology.Snapshot) error {
		n, old := snap.Node(replica), snap.Node(primary)
		if n != nil && old != nil && n.InSync() && canBeHeard(snap, n) && p.mayTry() {
			if err := p.attempt(ctx, snap, n, old); p.final != nil {
				return nil //nolint:nilerr // it ends the wait, and Promote returns final
			} else if err != nil {
				return err
			}
		}
		if err := promoted(snap, replica); err != nil {
			return err
		}
		return p.redirectReplicas(ctx, snap, p.inSync, primary, replica)
	})
}

// mayTry allows only a few attempts, since each holds the shard's writes. A server drops one after 5 s.
func (p *promotion) mayTry() bool {
	const betweenAttempts, mostAttempts = 10 * time.Second, 4
	return p.attempts < mostAttempts && time.Since(p.lastAttempt) > betweenAttempts
}

// attempt prefers the servers' own election, unless an earlier one could spoil it.
func (p *promotion) attempt(ctx context.Context, snap *topology.Snapshot, replica, primary *topology.Node) error {
	// The plan may be from before the replica had the data.
	if p.final = guard.RequireWholeCopy(primary, replica); p.final != nil {
		return p.final
	}
	p.inSync = topology.IDs(snap.Where(func(n *topology.Node) bool { return n.InSync() && n.Primary == primary.ID }))
	following := max(p.Cluster.To(replica).LinkAge(ctx), time.Since(p.began))
	if snap.MayMeetOldElection(replica, following) && !p.mustElect {
		err := p.handOver(ctx, replica, primary)
		if p.mustElect = errors.Is(err, errCannotHandOver); !p.mustElect {
			if errors.Is(err, ErrTwoPrimaries) {
				p.final = err
			}
			p.countAttempt()
			return err
		}
	}
	if replica.MayHoldOldVotes(following) {
		p.heldBack = true
		return fmt.Errorf("%s must forget its last election, which takes up to %s, since %w", replica, replica.ElectionMemory(), errCannotHandOver)
	}
	if err := p.Cluster.To(replica).Failover(ctx); err != nil {
		return err // it refuses for as long as its bus link to the primary is being renewed
	}
	p.countAttempt()
	if primary.Server.StaysPausedWhenReplaced() {
		const longestElection = 5 * time.Second
		_ = p.releaseOnceReplaced(ctx, primary, longestElection) // the wait that follows judges the outcome
	}
	return nil
}

func (p *promotion) countAttempt() {
	p.lastAttempt = time.Now()
	p.attempts++
}

// redirectReplicas is nil once the expected nodes answer, and none follows the old primary. A replica
// that hears of the old primary's new role before the new one's claim does not change over by itself.
func (a Admin) redirectReplicas(ctx context.Context, snap *topology.Snapshot, expected []topology.NodeID, from, to topology.NodeID) error {
	behind := snap.LiveReplicasOf(from)
	if err := cmp.Or(wait.All(behind, func(n *topology.Node) error { return a.Cluster.To(n).Replicate(ctx, to) })...); err != nil {
		return err
	}
	return allOf(snap, slices.Concat(expected, topology.IDs(behind)), "not yet following "+snap.Name(to), func(n *topology.Node) bool { return n.Primary != from })
}

// canBeHeard reports whether a majority of the voters have links with the replica, which takes a
// moment after it has started. A server that misses its votes does not ask again for a minute.
func canBeHeard(snap *topology.Snapshot, replica *topology.Node) bool {
	linked := func(from, to *topology.Node) bool { return from.View.Knows(to.ID) && from.View.Member(to.ID).Answering }
	voters := snap.Owners()
	heard := slices.DeleteFunc(slices.Clone(voters), func(n *topology.Node) bool { return !linked(replica, n) || (n.Live() && !linked(n, replica)) })
	return 2*len(heard) > len(voters)
}
