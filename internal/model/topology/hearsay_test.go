package topology_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestHearsay(t *testing.T) {
	const now = 10_000_000
	down, hung := topology.Fault{}, topology.Fault{Kind: topology.Frozen, TimedOut: true, Unanswered: 2 * time.Second}
	for _, test := range []struct {
		name             string
		fault            topology.Fault
		views            []string // flags, primary, ping, pong, epoch and link
		outOfReach, gone bool
	}{
		{"healthy", down, []string{"master - 0 9999000 1 connected"}, true, false},
		{"a ping on its way", down, []string{"master - 9999990 9995000 1 connected"}, true, false},
		{"just killed", down, []string{"master - 0 9999000 1 disconnected", "master - 0 9999000 1 connected"}, false, false},
		{"a late pong", down, []string{"master - 9999000 9995000 1 connected", "master - 0 9995000 1 connected"}, false, false},
		{"cut off from one member", down, []string{"master,fail? - 9000000 8999000 1 disconnected", "master - 0 9999000 1 connected"}, true, false},
		{"just frozen", hung, []string{"master - 0 9997000 1 connected"}, false, false},
		{"behind a firewall", hung, []string{"master - 0 9999000 1 connected"}, true, false},
		{"silent for hours", down, []string{"master,fail - 2000 1000 1 disconnected", "master,fail - 9999000 0 1 disconnected"}, false, true},
		{"known only to a restarted member", down, []string{"master,fail - 9999000 0 1 disconnected"}, false, false},
		{"no times", down, []string{"master,fail - 0 0 1 disconnected"}, false, false},
		{"replaced", topology.Fault{Kind: topology.Replaced, WasReset: true}, []string{"master - 0 9999000 1 connected"}, false, true},
	} {
		var answered []*topology.Node
		for i, line := range test.views {
			view, err := topology.ParseView(fmt.Sprintf("%s a:%d@2 myself,master - 0 0 2 connected\n%s b:1@2 %s", property.ID(i), i+1, property.ID(9), line))
			if err != nil {
				t.Fatal(err)
			}
			n := &topology.Node{Member: *view.Me(), View: view}
			n.Clock = now
			answered = append(answered, n)
		}
		snap := topology.Assemble(answered, func(*topology.Member) *topology.Fault { return &test.fault })
		if n := snap.Node(property.ID(9)); snap.OutOfReach(n) != test.outOfReach || snap.LongGone(n) != test.gone {
			t.Errorf("%s: out of reach %v, long gone %v", test.name, snap.OutOfReach(n), snap.LongGone(n))
		}
	}
}
