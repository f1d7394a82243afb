package figures

import (
	"fmt"
	"testing"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// threeShards has the primaries 0 to 2, and their replicas 3 to 5.
func threeShards(change func([]*topology.Node)) *topology.Snapshot {
	var nodes []*topology.Node
	for i := range 6 {
		n := &topology.Node{Member: topology.Member{ID: topology.NodeID(fmt.Sprint(i)), Flags: []topology.Flag{topology.FlagPrimary}, Slots: slot.Of(slot.Slot(i))}}
		if i >= 3 {
			n.Flags, n.Primary, n.Slots = []topology.Flag{topology.FlagReplica}, nodes[i-3].ID, slot.Set{}
		}
		n.Traffic, n.Replication.LinkUp, n.Clock = topology.Traffic{Requests: 10, Clients: 5}, true, 1000
		nodes = append(nodes, n)
	}
	change(nodes)
	return topology.NewSnapshot(nodes)
}

func TestWhatStandsOut(t *testing.T) {
	type nodes = []*topology.Node
	for name, c := range map[string]struct {
		change func(nodes)
		want   string
	}{
		"a quiet cluster":      {func(n nodes) { n[0].Traffic.Requests = 300 }, ""},
		"hot, and its replica": {func(n nodes) { n[1].Traffic.Requests, n[4].Traffic.Requests = 44_000, 40_000 }, "1[requests]"},
		"evenly busy":          {func(n nodes) { n[0].Traffic.Requests, n[1].Traffic.Requests, n[2].Traffic.Requests = 9e3, 8e3, 11e3 }, ""},
		"many clients":         {func(n nodes) { n[5].Traffic.Clients = 900 }, "5[clients]"},
		"full and evicting":    {func(n nodes) { n[2].Memory, n[2].Clock = topology.Memory{Used: 99, Max: 100, Evicted: 1}, 9000 }, "2[evictions memory]"},
		"restarted":            {func(n nodes) { n[2].Memory.Evicted, n[2].Clock, n[2].RunID = 5, 9000, "new" }, ""},
		"behind":               {func(n nodes) { n[0].Replication.Offset = 1 << 30 }, "3[lag]"},
		"another history":      {func(n nodes) { n[0].Replication.Offset, n[0].Replication.History = 1<<30, "other" }, ""},
	} {
		got := ""
		for _, n := range Of(threeShards(c.change), threeShards(func(nodes) {})) {
			if len(n.StandsOut) > 0 {
				got += fmt.Sprintf("%s%v", n.ID, n.StandsOut)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
