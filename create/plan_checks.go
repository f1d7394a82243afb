package create

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// requireUnused accepts empty nodes, and nodes that are part of the way to this very cluster.
func requireUnused(snap *topology.Snapshot, nodes []*topology.Node, count int, o Options) error {
	if err := cmp.Or(RequireDistinct(snap, nodes), requireDisjoint(nodes), requireNoOtherMembers(snap, nodes)); err != nil {
		return err
	}
	formed := snap.Uncovered().Empty()
	joined := !slices.ContainsFunc(nodes, func(n *topology.Node) bool { return len(n.View.Members) < len(nodes) })
	if formed && !joined {
		if err := requireNoNewcomer(snap, nodes, count); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		keys := n.Keys.Total()
		if keys == 0 || (formed && joined && (!n.IsPrimary() || !n.Slots.Empty())) {
			continue
		}
		held := failure.Refused.Errorf("%s already holds %s", n, text.Count(keys, "key"))
		switch {
		case n.IsPrimary() && (!n.Foreign().Empty() || n.Hidden > 0 || n.Slots.Empty()):
			return held.Next("leave it out, or copy its keys elsewhere and start a fresh node in its place")
		case !o.KeepData:
			return guard.NotEmpty(n, guard.KeysOrPeers, held.Advise(keepDataAdvice(nodes, "--replicas", strconv.Itoa(o.Replicas))))
		}
	}
	if owners := len(snap.Owners()); owners > count || (formed && owners != count) || len(snap.Primaries()) < count {
		return failure.Refused.Errorf("the nodes already form a cluster with %s, not the %d that this would make", text.Count(owners, "primary"), count).
			Next("give the --replicas that it was created with; add-node and del-node change its shape")
	}
	return nil
}

// keepDataAdvice is for lone nodes that hold keys, as they do when started from a backup's files.
func keepDataAdvice(nodes []*topology.Node, flags ...string) advice.Advice {
	var addrs []string
	for _, n := range nodes {
		addrs = append(addrs, n.Dial.String())
	}
	a := advice.Say("leave it out, or form a cluster in which each node keeps its keys and their slots").Run("create", append(flags, "--keep-data")...)
	a.Command.At = strings.Join(addrs, ",")
	return a
}

// RequireDistinct refuses a list in which a node, or a node id, appears twice.
func RequireDistinct(snap *topology.Snapshot, nodes []*topology.Node) error {
	for _, n := range nodes {
		switch twin := snap.Node(n.ID); {
		case twin != n && twin.RunID != n.RunID:
			return failure.Refused.Errorf("%s and %s are two servers with one node id, as when a nodes.conf is copied", n.Dial, twin.Dial).
				Next("stop the copies, delete their nodes.conf, and start them again")
		case twin != n:
			return failure.Usage.Errorf("%s and %s are the same node", n.Dial, twin.Dial).Next("give each node once")
		}
	}
	return nil
}

func requireDisjoint(nodes []*topology.Node) error {
	var claimed slot.Set
	for _, n := range nodes {
		if both := claimed.Intersect(n.Slots); !both.Empty() {
			return failure.Refused.Errorf("%s and another of the nodes both own %s", n, both.Phrase()).Next("leave one of them out")
		}
		claimed = claimed.Union(n.Slots)
	}
	return nil
}

func requireNoOtherMembers(snap *topology.Snapshot, nodes []*topology.Node) error {
	for _, n := range nodes {
		for _, m := range n.View.Members {
			if !m.Has(topology.FlagHandshake) && snap.Node(m.ID) == nil {
				return guard.NotEmpty(n, guard.KeysOrPeers, failure.Refused.Errorf("%s is already in a cluster with %s, which is not among these addresses", n, m.Addr).
					Next("leave it out; to grow that cluster instead, use ctl add-node"))
			}
		}
	}
	return nil
}

// requireNoNewcomer is for a cluster that has all its slots, given along with nodes that are not in
// it. Without keys, and with the primaries that were asked for, it is one that is still being formed.
func requireNoNewcomer(snap *topology.Snapshot, nodes []*topology.Node, count int) error {
	owners := snap.Owners()
	i := slices.IndexFunc(nodes, func(n *topology.Node) bool { return n.Slots.Empty() && !owners[0].View.Knows(n.ID) })
	apart := slices.ContainsFunc(owners, func(n *topology.Node) bool { return !owners[0].View.Knows(n.ID) })
	inUse := slices.ContainsFunc(owners, func(n *topology.Node) bool { return n.Keys.Total() > 0 })
	if i < 0 || apart || (!inUse && len(owners) == count) {
		return nil
	}
	join := advice.Say("add each new node to it instead").Run("add-node")
	join.Command.Lead, join.Command.At = []string{nodes[i].Dial.String()}, owners[0].Dial.String()
	return failure.Refused.Errorf("%s is already in a working cluster, which %s is not part of", owners[0], nodes[i]).Advise(join)
}
