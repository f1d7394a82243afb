package failover

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestPlans(t *testing.T) {
	type nodes = []*topology.Node
	zones := func(n nodes) { n[0].Zone, n[1].Zone, n[5].Zone = "east", "east", "east" }
	promote := func(snap *topology.Snapshot, name string) ([]plan.Step, error) { return Promote(snap, name, "") }
	second := func(then func(nodes)) func(nodes) { return func(n nodes) { n[4].Primary = n[0].ID; then(n) } }
	newer := func(i int) func(nodes) {
		return func(n nodes) {
			for _, node := range n {
				node.Server = topology.Server{Flavor: topology.Redis, Version: "7.2.0"}
			}
			n[i].Server.Version = "7.4.0"
		}
	}
	const tooNew = "no replica can safely replace host0:6379: host0:6379 (redis 7.2.0) cannot read the keys of host3:6379 (redis 7.4.0), " +
		"so as its replica it could miss writes, and never sync again"
	for _, test := range []struct {
		planner func(*topology.Snapshot, string) ([]plan.Step, error)
		name    string
		arrange func(nodes)
		want    string
	}{
		{promote, "host3:6379", nil, "failover 3 0"},
		{promote, "host0:6379", nil, "failover 3 0"},
		{promote, "host0:6379", func(n nodes) { n[3].Replication.LinkUp = false }, "host0:6379 has no replica in sync to replace it"},
		{promote, "host0:6379", second(func(n nodes) { n[4].Replication.Offset = 9 }), "failover 4 0"},
		{promote, "host0:6379", second(func(n nodes) { n[3].Flags = append(n[3].Flags, "nofailover") }), "failover 4 0"},
		{promote, "host0:6379", second(func(n nodes) { n[3].Addr.Host, n[3].Addr.Port, n[3].Replication.Offset = "host0", 1, 9 }), "failover 4 0"},
		{promote, "host0:6379", second(newer(3)), "failover 4 0"},
		{promote, "host0:6379", newer(3), tooNew},
		{promote, "host3:6379", newer(3), "failover 3 0"},
		{Evacuate, "host0", newer(3), tooNew},
		{promote, "host3:6379", func(n nodes) { n[3].Replication.LinkUp = false }, "host3:6379 is not in sync with its primary"},
		{promote, "host3:6379", func(n nodes) { n[0].Fault = &topology.Fault{} }, "the primary of host3:6379 does not answer, so it cannot hand over"},
		{promote, "host3:6379", func(n nodes) { n[0].Migrating = map[slot.Slot]topology.NodeID{1: n[1].ID} }, "host0:6379 is in the middle of moving slots"},
		{promote, "host3:6379", func(n nodes) { n[1].Fault, n[2].Fault = &topology.Fault{}, &topology.Fault{} }, "only 1 of 3 primaries answer, too few for an election"},
		{Evacuate, "host1", nil, "failover 4 1"},
		{Evacuate, "host4", nil, ""},
		{Evacuate, "east", zones, "failover 3 0; failover 4 1"},
		{Evacuate, "east", func(n nodes) { zones(n); n[4].Zone = "east" }, "host1:6379 has no replica in sync elsewhere"},
	} {
		if got := property.Describe(test.planner(property.Shards(test.arrange), test.name)); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
