package health

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// wrongAddresses reports the nodes whose redirects and slot maps send clients where no member is.
func (e *examiner) wrongAddresses() {
	byName := e.Where(func(n *topology.Node) bool { return n.Settings[topology.EndpointType] == "hostname" })
	for _, n := range e.Live() {
		switch {
		case n.AtAnnounced != nil:
			e.report(WrongAddress, one(n), slot.Set{},
				fmt.Sprintf("the node at %s sends clients to %s, which %s", n.Dial, n.Addr, n.AtAnnounced.Detail),
				advice.Say("correct its cluster-announce-ip and cluster-announce-port, or make that address reachable"))
		case e.WitnessOfStaleIP(n) != nil:
			e.report(WrongAddress, one(n), slot.Set{},
				fmt.Sprintf("%s gives its own address as %s, and sends clients there", n, n.View.Me().Addr), runFix)
		case len(byName) > 0 && n.Hostname == "" && !n.Slots.Empty():
			e.report(WrongAddress, one(n), slot.Set{},
				fmt.Sprintf("%s announces no host name, so clients of %s are sent to \"?\"", n, text.List(byName)),
				advice.Say("set its cluster-announce-hostname, or set cluster-preferred-endpoint-type to ip everywhere"))
		}
	}
}

// sharedAddresses leaves out dead members, which have findings of their own.
func (e *examiner) sharedAddresses() {
	at := map[topology.Addr][]*topology.Node{}
	for _, n := range e.Nodes {
		if n.Addr.Known() && (n.Live() || e.answersAPeer(n)) {
			at[n.Addr] = append(at[n.Addr], n)
		}
	}
	for _, addr := range slices.SortedFunc(maps.Keys(at), topology.Addr.Compare) {
		if len(at[addr]) < 2 {
			continue
		}
		var ids []string
		for _, n := range at[addr] {
			ids = append(ids, n.ID.Short())
		}
		e.report(SharedAddress, at[addr], slot.Set{},
			fmt.Sprintf("members %s are listed at one address, %s, where clients can reach only one", text.List(ids), addr),
			advice.Say("give each its own cluster-announce-ip and cluster-announce-port"))
	}
}

func (e *examiner) answersAPeer(n *topology.Node) bool {
	return slices.ContainsFunc(e.Nodes, func(peer *topology.Node) bool {
		return peer.View != nil && peer.View.Knows(n.ID) && peer.View.Member(n.ID).Answering && !peer.View.Member(n.ID).Failing()
	})
}
