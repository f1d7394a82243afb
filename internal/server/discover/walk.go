package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
)

// walk follows views from node to node. It believes only members, so that a stranger at an old
// address cannot bring its own cluster into the snapshot.
type walk struct {
	asked   []topology.Addr
	answers map[topology.Addr]answer
	members map[topology.NodeID]bool
	nodes   []*topology.Node
}

func (w *walk) record(targets []target, answers []answer) {
	for i, t := range targets {
		w.asked = append(w.asked, t.addr)
		w.answers[t.addr] = answers[i]
	}
}

func (w *walk) trustFirstOf(seeds []topology.Addr) {
	for _, addr := range seeds {
		if n := w.answers[addr].node; n != nil {
			w.members[n.ID] = true
			return
		}
	}
}

func (w *walk) has(id topology.NodeID) bool {
	return slices.ContainsFunc(w.nodes, func(n *topology.Node) bool { return n.ID == id })
}

// admit takes in the answers of members, and returns the addresses still to ask.
func (w *walk) admit() []target {
	for grew := true; grew; {
		grew = false
		for _, addr := range w.asked {
			if n := w.answers[addr].node; n != nil && w.members[n.ID] && !w.has(n.ID) {
				w.nodes, grew = append(w.nodes, n), true
				for _, m := range n.View.Members {
					w.members[m.ID] = w.members[m.ID] || !m.Has(topology.FlagHandshake)
				}
			}
		}
	}
	// An address needs no asking once its member has answered somewhere.
	answered := map[topology.NodeID]bool{}
	for _, n := range w.nodes {
		answered[n.ID] = true
	}
	var next []target
	for _, n := range w.nodes {
		for _, m := range n.View.Members {
			if answered[m.ID] || !w.members[m.ID] || !m.Addr.Known() {
				continue
			}
			addr := topology.DialAddr(m)
			if _, asked := w.answers[addr]; !asked {
				w.answers[addr] = answer{}
				next = append(next, target{addr: addr, hostname: m.Hostname})
			}
		}
	}
	return next
}

func (w *walk) faultOf(m *topology.Member) *topology.Fault {
	switch a := w.answers[topology.DialAddr(m)]; {
	case a.fault != nil:
		return a.fault
	case a.node != nil:
		return &topology.Fault{
			Kind:     topology.Replaced,
			Detail:   fmt.Sprintf("should be node %s, but node %s answers there", m.ID.Short(), a.node.ID.Short()),
			WasReset: len(a.node.View.Members) == 1,
		}
	}
	return &topology.Fault{Kind: topology.Down, Detail: "has no known address"}
}

func (w *walk) checkOneCluster(seeds, forgotten []topology.Addr) error {
	for _, addr := range seeds {
		if n := w.answers[addr].node; n != nil && !w.members[n.ID] && !slices.Contains(forgotten, addr) {
			apart := failure.Usage.Errorf("%s and %s are not in the same cluster", w.nodes[0].Dial, addr)
			if len(w.nodes[0].View.Members) > 1 || len(n.View.Members) > 1 {
				return apart.Next("give addresses of one cluster only")
			}
			form := advice.Say("each is a lone node; to form a cluster in which each keeps its keys").Run("create", "--keep-data")
			for _, seed := range seeds {
				form.Command.At = strings.TrimPrefix(form.Command.At+","+seed.String(), ",")
			}
			return apart.Advise(form)
		}
	}
	return nil
}

func (w *walk) unreachable(usesTLS bool) error {
	var faults []addrFault
	for _, addr := range w.asked {
		fault := w.answers[addr].fault
		if fault == nil {
			fault = &topology.Fault{Kind: topology.Down, Detail: "is no longer a member"}
		}
		faults = append(faults, addrFault{addr, fault})
	}
	return unreachable(faults, usesTLS)
}
