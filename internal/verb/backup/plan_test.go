package backup

import (
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestPlanReadsOnlyAReplicaThatIsACopy(t *testing.T) {
	member := func(id, primary topology.NodeID, port int, role topology.Flag) *topology.Node {
		n := &topology.Node{Member: topology.Member{ID: id, Primary: primary, Addr: topology.Addr{Host: "10.0.0.1", Port: port}, Flags: []topology.Flag{role}}, View: &topology.View{}}
		n.Server, n.Keys, n.Modules = topology.Server{Flavor: topology.Redis, Version: "7.4.0"}, topology.Keyspace{0: 5}, map[string]int64{"json": 1}
		n.Replication = topology.Replication{Offset: 100, LinkUp: true}
		return n
	}
	for why, spoil := range map[string]func(*topology.Node){
		"does not answer": func(n *topology.Node) { n.View, n.Fault = nil, &topology.Fault{} },
		"has no link":     func(n *topology.Node) { n.Replication.LinkUp = false },
		"cannot read":     func(n *topology.Node) { n.Server.Version = "7.2.0" },
		"fewer keys":      func(n *topology.Node) { n.Keys = topology.Keyspace{0: 4} },
		"modules":         func(n *topology.Node) { n.Modules = nil },
	} {
		id := func(digit string) topology.NodeID { return topology.NodeID(strings.Repeat(digit, 40)) }
		primary := member(id("a"), "", 1, topology.FlagPrimary)
		bad, behind := member(id("b"), primary.ID, 2, topology.FlagReplica), member(id("c"), primary.ID, 3, topology.FlagReplica)
		primary.Slots, behind.Replication.Offset = slot.All(), 90
		spoil(bad)
		_, err := Plan(topology.NewSnapshot([]*topology.Node{primary, bad}), nil, true)
		if err == nil || failure.KindOf(err) != failure.Refused || !strings.Contains(err.Error(), why) {
			t.Errorf("want a refusal with %q, got %v", why, err)
		}
		shards, err := Plan(topology.NewSnapshot([]*topology.Node{primary, bad, behind}), nil, true)
		if err != nil || shards[0].ReadFrom != behind.ID {
			t.Errorf("%s: got %+v and %v, want the other replica", why, shards, err)
		}
	}
}
