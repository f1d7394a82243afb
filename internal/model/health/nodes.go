package health

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

var faultCodes = map[topology.FaultKind]Code{
	topology.Down: NodeDown, topology.Frozen: NodeFrozen, topology.Loading: NodeLoading,
	topology.LockedOut: NodeAuth, topology.Replaced: WrongNode,
}

// ReachAdvice is what to do about a node that only ctl cannot reach.
var ReachAdvice = advice.Say("run ctl where every node's announced address can be reached, or connect through --proxy socks5://HOST:PORT or --map ANNOUNCED=DIALLED; a tunnel to one node is not enough")

// Unreachable is the finding for a node that only ctl cannot reach.
func Unreachable(n *topology.Node) Finding {
	message := fmt.Sprintf("ctl cannot reach %s, which the other members see as healthy: from here it %s", n, n.Fault.Detail)
	return New(NodeUnreachable, []topology.NodeID{n.ID}, n.Slots, message, ReachAdvice)
}

// Forgotten is the finding for a node that still counts itself a member, though no member does.
func Forgotten(n *topology.Node) Finding {
	next := advice.Say("add it again").Run("add-node")
	next.Command.Lead = []string{n.Dial.String()}
	return New(ForgottenNode, []topology.NodeID{n.ID}, slot.Set{}, fmt.Sprintf("%s was a member, but the cluster has forgotten it", n.Dial), next)
}

// HoldsNothing reports whether an absent member is one that no data can depend on: it has no
// slots and no replica, no slot was moving to it, and it is not a replica that could come back.
func HoldsNothing(snap *topology.Snapshot, n *topology.Node) bool {
	if n.Live() || !n.Slots.Empty() || len(snap.ReplicasOf(n.ID)) > 0 {
		return false
	}
	if p := snap.Node(n.Primary); n.IsReplica() && n.Addr.Known() && n.Fault.Kind != topology.Replaced && p != nil && !p.Slots.Empty() {
		return false
	}
	return !snap.IsMoveTarget(n.ID)
}

func (e *examiner) absentNodes() {
	for _, n := range e.Where(func(n *topology.Node) bool { return !n.Live() }) {
		if e.OutOfReach(n) {
			e.found = append(e.found, Unreachable(n))
			continue
		}
		gone := n.Fault.Kind == topology.Down || n.Fault.Kind == topology.Frozen
		if gone && e.LongGone(n) && HoldsNothing(e.Snapshot, n) {
			e.report(GhostNode, one(n), slot.Set{},
				fmt.Sprintf("old member %s (%s) holds nothing and %s", n, n.ID.Short(), n.Fault.Detail),
				advice.Say("start it again, or forget it").Run("del-node", n.ID.Short()))
			continue
		}
		message := fmt.Sprintf("primary %s %s", n, n.Fault.Detail)
		switch {
		case n.IsReplica():
			message = fmt.Sprintf("replica %s of %s %s", n, e.Name(n.Primary), n.Fault.Detail)
		case !n.Slots.Empty():
			message += "; it owns " + n.Slots.Phrase()
		case !e.LongGone(n):
			message += "; it owns no slots, as after a failover"
		}
		e.report(faultCodes[n.Fault.Kind], one(n), n.Slots, message, e.adviceForAbsent(n))
	}
	if len(e.Handshakes) > 0 {
		e.report(Handshake, nil, slot.Set{}, "members are still trying to meet "+text.List(e.Handshakes),
			advice.Say("wait for cluster-node-timeout; if this warning comes back, a member still lists a dead node, which you can remove with ctl del-node"))
	}
}

func (e *examiner) adviceForAbsent(n *topology.Node) advice.Advice {
	switch {
	case n.Fault.Kind == topology.Loading:
		return advice.Say("wait for it").Run("check", "--wait", "5m")
	case n.Fault.Kind == topology.LockedOut:
		return advice.Say("give this node the same user, password and certificate authority as the others")
	case e.SeenByPeers(n):
		return advice.Say("the other members have not lost touch with it; look at its load and at the network, then").Run("check", "--wait", "1m")
	case n.IsReplica() || HoldsNothing(e.Snapshot, n):
		return advice.Say("start it again; only if it is gone for good, remove it").Run("del-node", n.ID.Short())
	case slices.ContainsFunc(e.LiveCopiesOf(n), func(r *topology.Node) bool { return r.HasTrustedCopy() || e.Offline }):
		return advice.Say("start it again, or wait for its replica's election; if none comes").Run("fix", "--force-failover")
	case slices.ContainsFunc(e.ReplicasOf(n.ID), e.SeenByPeers):
		return advice.Say("start it again, or wait for the election of its replica, which ctl cannot reach").Run("check", "--wait", "1m")
	}
	return advice.Say("start it again; if nodes have new addresses, give them all to ctl fix; if its data is gone for good").Run("fix", "--accept-data-loss")
}

func (e *examiner) states() {
	down := e.Where(func(n *topology.Node) bool { return n.Live() && !n.StateOK && n.Allowed(topology.CheckState) })
	if len(down) > 0 {
		e.report(ClusterDown, down, slot.Set{}, "cluster_state is not ok on "+text.List(down)+", so clients get CLUSTERDOWN",
			advice.Say("resolve the other errors; a node that has just started needs up to 5 seconds").Run("check", "--wait", "30s"))
	}
}

func (e *examiner) unseenPeers() {
	for _, n := range e.Live() {
		blind := e.Where(func(o *topology.Node) bool {
			return o.Live() && o != n && !o.View.Sees(n)
		})
		if len(blind) > 0 {
			e.report(PeerUnseen, append(one(n), blind...), slot.Set{},
				fmt.Sprintf("%s (cluster bus port %d) answers ctl, but is not seen as connected by %s", n, n.Bus, text.List(blind)),
				advice.Say("open the cluster bus port to the other nodes, then").Run("fix"))
		}
	}
}

func (e *examiner) redundancy() {
	for _, n := range e.Owners() {
		if n.Live() && len(e.LiveCopiesOf(n)) == 0 && !slices.ContainsFunc(e.ReplicasOf(n.ID), e.OutOfReach) {
			e.report(NoReplica, one(n), slot.Set{}, fmt.Sprintf("primary %s has no live replica", n),
				advice.Run("add-node", "--replica"))
		}
	}
}

func (e *examiner) replicaLinks() {
	for _, n := range e.Live() {
		if p := e.Node(n.Primary); p != nil && !p.Live() && !e.SeenByPeers(p) {
			continue // the primary's own finding is the cause
		}
		if !e.unreadableData(n) && n.IsReplica() && !n.InSync() && n.Allowed(topology.CheckVitals) {
			e.report(ReplicaLinkDown, one(n), slot.Set{},
				fmt.Sprintf("replica %s has no working link to its primary %s", n, e.Name(n.Primary)),
				advice.Say("read the replica's log and check its masterauth, or if this is a first sync, wait for it").Run("check", "--wait", "5m"))
		}
	}
}

func (e *examiner) epochs() {
	byEpoch := map[topology.Epoch][]*topology.Node{}
	for _, n := range e.LivePrimaries() {
		byEpoch[n.Epoch] = append(byEpoch[n.Epoch], n)
	}
	for _, n := range e.LivePrimaries() {
		if twins := byEpoch[n.Epoch]; len(twins) > 1 && twins[0] == n {
			e.report(EqualEpochs, twins, slot.Set{},
				fmt.Sprintf("primaries %s share epoch %d, so neither would win if both claimed a slot", text.List(twins), n.Epoch), runFix)
		}
	}
}

func (e *examiner) memory() {
	for _, n := range e.Live() {
		m := n.Memory
		if !m.NearlyFull() || m.IsCache {
			continue
		}
		remedy := "raise maxmemory, or spread the data"
		if m.Evicts() {
			remedy = "if the cluster is a cache, add --cache; otherwise " + remedy
		}
		e.report(MemoryHigh, one(n), slot.Set{},
			fmt.Sprintf("%s uses %s of its maxmemory of %s (%s)", n, text.Bytes(m.Used), text.Bytes(m.Max), m.Policy),
			advice.Say("%s", remedy).Run("rebalance", "--by", "memory"))
	}
}
