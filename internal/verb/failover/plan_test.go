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
	for _, test := range []struct {
		planner func(*topology.Snapshot, string) ([]plan.Step, error)
		name    string
		arrange func(nodes)
		want    string
	}{
		{Promote, "host3:6379", nil, "failover 3 0"},
		{Promote, "host0:6379", nil, ""},
		{Promote, "host3:6379", func(n nodes) { n[3].Replication.LinkUp = false }, "host3:6379 is not in sync with its primary"},
		{Promote, "host3:6379", func(n nodes) { n[0].Fault = &topology.Fault{} }, "the primary of host3:6379 does not answer, so it cannot hand over"},
		{Promote, "host3:6379", func(n nodes) { n[0].Migrating = map[slot.Slot]topology.NodeID{1: n[1].ID} }, "host0:6379 is in the middle of moving slots"},
		{Promote, "host3:6379", func(n nodes) { n[1].Fault, n[2].Fault = &topology.Fault{}, &topology.Fault{} }, "only 1 of 3 primaries answer, too few for an election"},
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
