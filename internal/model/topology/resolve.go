package topology

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
)

// ErrUnknownNode is wrapped by Resolve when a name matches no member.
var ErrUnknownNode = errors.New("no node matches")

// Resolve finds the node that an operator means by an id, a unique prefix of one, or an address.
func (s *Snapshot) Resolve(name string) (*Node, error) {
	prefix := strings.ToLower(name)
	matches := s.Where(func(n *Node) bool { return name != "" && strings.HasPrefix(string(n.ID), prefix) })
	if addr, _, err := splitAddr(name); err == nil {
		matches = s.Where(func(n *Node) bool { return n.IsAt(addr) })
		// An old member may have left its address to a new one.
		if live := s.Where(func(n *Node) bool { return n.Live() && n.IsAt(addr) }); len(live) > 0 {
			matches = live
		}
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return nil, failure.Usage.Errorf("%w %.80q; the nodes are %s", ErrUnknownNode, name, candidates(s.Nodes)).
			Next("name a node by its id, a unique prefix of it, or host:port")
	default:
		return nil, failure.Usage.Errorf("%.80q matches several nodes: %s", name, candidates(matches)).
			Next("give more of the id")
	}
}

// ResolvePrimary is Resolve for a name that must mean a primary.
func (s *Snapshot) ResolvePrimary(name string) (*Node, error) {
	n, err := s.Resolve(name)
	if err == nil && !n.IsPrimary() {
		return nil, failure.Usage.Errorf("%s is a replica of %s, not a primary", n, s.Name(n.Primary)).
			Next("name its primary, %s, instead", n.Primary.Short())
	}
	return n, err
}

func candidates(nodes []*Node) string {
	const most = 24
	var names []string
	for _, n := range nodes[:min(len(nodes), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", n.Addr, n.ID.Short()))
	}
	if len(nodes) > most {
		names = append(names, fmt.Sprintf("and %d more", len(nodes)-most))
	}
	return strings.Join(names, ", ")
}
