package ensure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// shard is a shard as it should end. Its members are the listed ones only.
type shard struct {
	placement.Shard
	// current is its primary for now, which may be unlisted. In a new shard it is the Primary.
	current *topology.Node
}

// roles gives each listed node a shard.
type roles struct {
	Options
	snap     *topology.Snapshot
	layout   plan.Layout // once half-done moves are finished
	listed   []*topology.Node
	weighted map[*topology.Node]bool // those that a weight names, which keep their shards if they can
	loose    []*topology.Node        // replicas that are placed as if they had no shard

	shards    []shard
	dissolved []*topology.Node // the primaries that give all their slots away
}

func (r *roles) isListed(n *topology.Node) bool { return slices.Contains(r.Nodes, n.ID) }

// hasData reports whether a primary has slots, or is part of a move.
func (r *roles) hasData(n *topology.Node) bool {
	return n.IsPrimary() && (!r.layout[n.ID].Empty() || !n.Slots.Empty() || !n.Marked().Empty() || r.snap.IsMoveTarget(n.ID))
}

// listedIn is the listed members of a primary's shard, the primary first.
func (r *roles) listedIn(primary *topology.Node) (members []*topology.Node) {
	if r.isListed(primary) {
		members = append(members, primary)
	}
	for _, n := range r.listed {
		if n.IsReplica() && n.Primary == primary.ID && !slices.Contains(r.loose, n) {
			members = append(members, n)
		}
	}
	return members
}

// findLoose also frees a replica that is next to its primary, if a member that is yet to be removed
// keeps a copy of the data meanwhile.
func (r *roles) findLoose() {
	r.loose = r.snap.Where(func(n *topology.Node) bool { return n.IsReplica() && slices.Contains(r.Emptied, n.ID) })
	for _, primary := range r.snap.Owners() {
		members := r.listedIn(primary)
		if len(members) == 0 {
			continue
		}
		crowded := slices.DeleteFunc(members[1:], func(n *topology.Node) bool { return r.weighted[n] || !placement.FailTogether(members[0], n) })
		r.loose = append(r.loose, crowded[:min(len(crowded), r.leavingCopies(primary))]...)
	}
}

// leavingCopies counts the members of a shard that are to be removed, and have its data until then.
func (r *roles) leavingCopies(primary *topology.Node) int {
	return len(slices.DeleteFunc(r.snap.LiveShardOf(primary), func(n *topology.Node) bool {
		return !r.Prune || r.isListed(n) || (n != primary && !n.InSync())
	}))
}

// assign changes as little as it can. Nothing in its choice of shards depends on how many slots they
// have, so a run that is repeated in the middle of its moves comes to the same choice.
func (r *roles) assign() {
	count := len(r.listed) / (r.Replicas + 1)
	kept := r.keep(count)
	members := make([][]*topology.Node, len(kept))
	free := slices.Clone(r.listed)
	for i, primary := range kept {
		members[i] = r.listedIn(primary)
		free = without(free, members[i]...)
	}
	fresh := slices.DeleteFunc(slices.Clone(free), func(n *topology.Node) bool { return n.IsReplica() || r.hasData(n) })
	free = append(free, r.takeSurplus(members, max(count-len(kept), 0), len(free))...)

	var primaries []*topology.Node
	for _, m := range members {
		primaries = append(primaries, m[:min(len(m), 1)]...)
	}
	pick := func() *topology.Node {
		named := slices.DeleteFunc(slices.Clone(fresh), func(n *topology.Node) bool { return !r.weighted[n] })
		var n *topology.Node
		for _, candidates := range [][]*topology.Node{free, fresh, named} { // the last that has any
			if picked := placement.PickPrimaries(r.listed, primaries, candidates, 1); len(picked) > 0 {
				n = picked[0]
			}
		}
		primaries, free, fresh = append(primaries, n), without(free, n), without(fresh, n)
		return n
	}
	var shards []placement.Shard
	for i := range max(count, len(kept)) {
		if i >= len(kept) {
			kept, members = append(kept, nil), append(members, nil)
		}
		if len(members[i]) == 0 {
			members[i] = append(members[i], pick())
		}
		shards = append(shards, placement.Shard{Primary: members[i][0], Replicas: members[i][1:]})
	}
	shards = placement.Attach(shards, free)
	placement.Trade(shards, free, func(n *topology.Node) bool { return !r.weighted[n] })
	for i, s := range shards {
		r.shards = append(r.shards, shard{s, cmp.Or(kept[i], s.Primary)})
	}
}

// keep chooses the primaries whose shards go on. A shard of unlisted nodes counts only if they are
// to be removed: it is cheaper to replace its members than to move its slots.
func (r *roles) keep(count int) (kept []*topology.Node) {
	const staysInAnyCase, withData, perMember = 1 << 30, 1 << 29, 2
	tiers := map[int][]*topology.Node{}
	for _, primary := range r.snap.LivePrimaries() {
		members := r.listedIn(primary)
		rank := perMember * min(len(members), r.Replicas+1)
		if slices.ContainsFunc(members, func(n *topology.Node) bool { return r.weighted[n] }) {
			rank++
		}
		switch hasOthers := len(r.snap.LiveShardOf(primary)) > len(members); {
		case !r.hasData(primary) && (len(members) < 2 || !r.isListed(primary)), len(members) == 0 && !r.Prune:
			continue
		case r.hasData(primary) && hasOthers && !r.Prune:
			rank = staysInAnyCase
		case r.hasData(primary):
			rank += withData
		}
		tiers[rank] = append(tiers[rank], primary)
	}
	for _, rank := range slices.Backward(slices.Sorted(maps.Keys(tiers))) {
		picked := tiers[rank]
		if rank != staysInAnyCase {
			picked = placement.PickPrimaries(r.listed, kept, picked, count-len(kept))
		}
		kept = append(kept, picked...)
		r.dissolved = append(r.dissolved, slices.DeleteFunc(without(tiers[rank], picked...), func(n *topology.Node) bool { return !r.hasData(n) })...)
	}
	return kept
}

// takeSurplus frees replicas of the largest shards, as far as the free nodes do not fill the others.
func (r *roles) takeSurplus(members [][]*topology.Node, newShards, free int) (taken []*topology.Node) {
	size := r.Replicas + 1
	lacking := newShards*size - free
	for _, m := range members {
		lacking += max(size-len(m), 0)
	}
	for ; lacking > 0 && len(members) > 0; lacking-- {
		largest := slices.MaxFunc(members, func(a, b []*topology.Node) int { return len(a) - len(b) })
		if len(largest) <= size {
			break
		}
		leaves := largest[len(largest)-1]
		for _, n := range largest[1:] {
			if !r.weighted[n] {
				leaves = n
			}
		}
		for i := range members {
			members[i] = without(members[i], leaves)
		}
		taken = append(taken, leaves)
	}
	return taken
}

func without(nodes []*topology.Node, some ...*topology.Node) []*topology.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *topology.Node) bool { return slices.Contains(some, n) })
}
