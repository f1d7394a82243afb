package fix

import (
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// remaining is the error for a proposal that can do nothing more, or nil if the cluster has none.
func (p *proposal) remaining(changed bool) error {
	errs := p.Findings.Where(health.Finding.IsError)
	if len(errs) == 0 {
		return nil
	}
	if hiding := p.Snapshot.Where(func(n *topology.Node) bool { return n.IsPrimary() && n.Hidden > 0 }); p.OnlyLooked && len(hiding) > 0 {
		return failure.Incomplete.Errorf("%s hides the slots of its stray keys until it is sent a write, so there is no plan to show yet", hiding[0]).
			Next("run fix without --simulate; it shows its plan and asks before it moves any key")
	}
	// Slots that wait only for a node which ctl cannot reach are not known to need a repair.
	blocked := slices.DeleteFunc(slices.Clone(p.Repairs.Blocked), func(b plan.Holding) bool {
		return p.Snapshot.SeenByPeers(p.Snapshot.Node(b.Node)) && isSilent(p.Snapshot.Node(b.Node))
	})
	if len(blocked)+len(p.Repairs.Undecided)+len(p.Held) == 0 {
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
	b := blocked[0]
	n := p.Snapshot.Node(b.Node)
	switch best, frozen := bestReplica(p.Snapshot, n), frozenReplica(p.Snapshot, n); {
	case n.Live() || !isSilent(n):
		return kind.Errorf("%s cannot be repaired until %s answers normally and agrees with the other nodes", b.Slots.Phrase(), n).Advise(errs[0].Advice)
	case slices.ContainsFunc(p.Snapshot.ReplicasOf(n.ID), p.Snapshot.SeenByPeers):
		return kind.Errorf("%s is down, and ctl cannot reach a replica of it that the cluster sees as healthy", n).Advise(health.ReachAdvice)
	case best != nil && best.HasTrustedCopy():
		return kind.Errorf("%s is down, and no replica has been elected for %s", n, b.Slots.Phrase()).
			Next("start it again, or promote its replica").Run("fix", "--force-failover")
	case frozen != nil:
		return kind.Errorf("replica %s %s, but may still have the keys of %s, whose primary is down", frozen, frozen.Fault.Detail, b.Slots.Phrase()).
			Next("get it to answer again; only if it is gone for good, remove it, and then run fix again").Run("del-node", frozen.ID.Short())
	case best != nil && best.Keys.Total() > 0 && !best.OtherShardsKeys:
		return kind.Errorf("%s is down, and its replica %s has not synced since it started, so its %s may be out of date",
			n, best, text.Count(best.Keys.Total(), "key")).
			Next("start the primary again, or promote the replica and lose the writes that it lacks").Run("fix", "--accept-data-loss")
	case best != nil:
		return kind.Errorf("%s is down, and its replica %s has none of its keys, so promoting it would lose those of %s", n, best, b.Slots.Phrase()).
			Next("start the primary again, or give those keys up for good").Run("fix", "--accept-data-loss")
	default:
		return kind.Errorf("%s is down with no live replica, so the keys of %s are unavailable", n, b.Slots.Phrase()).
			Next("start it again, or give those keys up for good").Run("fix", "--accept-data-loss")
	}
}
