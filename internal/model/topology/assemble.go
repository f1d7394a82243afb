package topology

import (
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
)

// FromListing makes an offline snapshot from one node's view.
func FromListing(view *View) *Snapshot {
	var nodes []*Node
	witnesses := []witness{newWitness(view, Facts{})}
	for _, m := range view.Members {
		if m.Has(FlagHandshake) {
			continue
		}
		n := &Node{Member: *m}
		if m.Failing() {
			n.Fault = &Fault{Kind: Down, Detail: "is flagged as failing in the listing"}
			n.Hearsay.Silence = hearsayOn(m.ID, witnesses).Silence
		}
		nodes = append(nodes, n)
	}
	s := NewSnapshot(nodes)
	s.Offline = true
	s.addHandshakes(view)
	return s
}

// Assemble makes a snapshot from the nodes that answered. Members that they list but that did
// not answer are added from hearsay, with the fault that faultAt gives for them.
func Assemble(answered []*Node, faultAt func(*Member) *Fault) *Snapshot {
	nodes := slices.Clone(answered)
	live := map[NodeID]bool{}
	var claims []slot.Set
	var witnesses []witness
	for _, n := range answered {
		live[n.ID] = true
		witnesses = append(witnesses, newWitness(n.View, n.Facts))
		n.adoptPeersAddress(answered)
		if n.IsPrimary() {
			claims = append(claims, n.Slots)
		}
	}
	claimed := slot.Set{}.Union(claims...)

	absent := map[NodeID]*Node{}
	for _, observer := range answered {
		for _, m := range observer.View.Members {
			if live[m.ID] || m.Has(FlagHandshake) {
				continue
			}
			n := absent[m.ID]
			if n == nil {
				n = &Node{Hearsay: hearsayOn(m.ID, witnesses)}
				absent[m.ID] = n
				nodes = append(nodes, n)
			}
			credited := n.Slots.Union(m.Slots.Minus(claimed))
			if n.Fault == nil || (!n.Addr.Known() && m.Addr.Known()) {
				n.Member, n.Dial, n.Fault = *m, DialAddr(m), faultAt(m)
			}
			n.Slots = credited
		}
	}
	s := NewSnapshot(nodes)
	for _, n := range answered {
		s.addHandshakes(n.View)
	}
	return s
}

func (s *Snapshot) addHandshakes(view *View) {
	for _, m := range view.Members {
		if m.Has(FlagHandshake) && !slices.Contains(s.Handshakes, m.Addr) {
			s.Handshakes = append(s.Handshakes, m.Addr)
		}
	}
	slices.SortFunc(s.Handshakes, Addr.Compare)
}
