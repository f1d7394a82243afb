package ensure

import (
	"slices"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/addnode"
)

// joins also waits for replicas that an earlier run left syncing, since later steps count on them.
func (r *roles) joins(unjoined []topology.NodeID) (detach, steps []plan.Step, err error) {
	for _, s := range r.shards {
		if n := s.current; n.IsReplica() {
			detach, unjoined = append(detach, plan.Step{Action: plan.Remove, Node: n.ID}), append(slices.Clone(unjoined), n.ID)
		} else if !r.hasData(n) {
			copying, err := addnode.LibraryStep(r.snap, n)
			if err != nil {
				return nil, nil, err
			}
			steps = append(steps, copying...)
		}
	}
	for _, id := range unjoined {
		steps = append(steps, plan.Step{Action: plan.Join, Node: id})
	}
	for _, s := range r.shards {
		for _, n := range r.snap.LiveReplicasOf(s.current.ID) {
			if counts := slices.Contains(s.Members(), n) || (r.isListed(n) && !slices.Contains(r.loose, n)); counts && !n.InSync() {
				steps = append(steps, plan.Step{Action: plan.AwaitSync, Node: n.ID, Peer: n.Primary})
			}
		}
	}
	return detach, steps, nil
}

// attachments lets a replica leave a shard only once the shard can spare it. Those that leave a
// dissolved shard are late: they wait for its slots to go.
func (r *roles) attachments() (early, late []plan.Step) {
	var waiting []plan.Step
	spare := map[topology.NodeID]int{} // by a kept shard's primary: its members now, less those at the end
	for _, s := range r.shards {
		now := slices.DeleteFunc(r.snap.LiveShardOf(s.current), func(n *topology.Node) bool {
			return !r.isListed(n) || slices.ContainsFunc(r.shards, func(o shard) bool { return o.current == n && n != s.current })
		})
		spare[s.current.ID] = len(now) + r.leavingCopies(s.current) - len(s.Members())
		for _, n := range without(s.Members(), s.current) {
			if n.Primary != s.current.ID {
				waiting = append(waiting, plan.Step{Action: plan.Replicate, Node: n.ID, Peer: s.current.ID})
			}
		}
	}
	canGo := func(n *topology.Node, isLate bool) bool {
		surplus, isKept := spare[n.Primary]
		isFollowed := slices.ContainsFunc(waiting, func(o plan.Step) bool { return r.snap.Node(o.Node).Primary == n.ID })
		return (isLate || !slices.Contains(r.dissolved, r.snap.PrimaryOf(n.ID))) && !isFollowed &&
			(!isKept || surplus > 0 || slices.Contains(r.Emptied, n.ID))
	}
	take := func(isLate bool) (steps []plan.Step) {
		for {
			i := slices.IndexFunc(waiting, func(step plan.Step) bool { return canGo(r.snap.Node(step.Node), isLate) })
			if i < 0 {
				return steps
			}
			step, from := waiting[i], r.snap.Node(waiting[i].Node).Primary
			if _, isKept := spare[from]; isKept {
				spare[from]--
			}
			spare[step.Peer]++
			steps, waiting = append(steps, step), slices.Delete(waiting, i, i+1)
		}
	}
	return take(false), take(true)
}

func (r *roles) removals() (dead, live []plan.Step) {
	for _, n := range r.snap.Nodes {
		switch step := (plan.Step{Action: plan.Remove, Node: n.ID}); {
		case !r.Prune || r.isListed(n):
		case n.Live():
			live = append(live, step)
		default:
			dead = append(dead, step)
		}
	}
	return dead, live
}

// promotions replaces the primaries that leave. Only while members leave does it also spread the
// primaries over zones and hosts, as at any other time that would undo a failover.
func (r *roles) promotions(membersLeave bool) (steps []plan.Step, err error) {
	if !membersLeave {
		return nil, nil
	}
	shards := make([]placement.Shard, len(r.shards))
	for i, s := range r.shards {
		if shards[i] = s.Shard; s.Primary == s.current {
			continue
		}
		j := slices.IndexFunc(s.Members(), func(n *topology.Node) bool { return requireFit(s.current, n, s.Members()) == nil })
		if j < 0 {
			return nil, requireFit(s.current, s.Primary, s.Members())
		}
		shards[i] = placement.Shard{Primary: s.Members()[j], Replicas: without(s.Members(), s.Members()[j])}
	}
	for i, s := range placement.BestPrimaries(shards) {
		if current := r.shards[i].current; s.Primary != current {
			steps = append(steps, plan.Step{Action: plan.Failover, Node: s.Primary.ID, Peer: current.ID})
		}
	}
	return steps, nil
}
