package guard

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestPayloadVersions(t *testing.T) {
	server := func(flavor topology.Flavor, version int) *topology.Node {
		n := property.Primary(version, slot.Set{})
		n.Server.Flavor, n.PayloadVersion = flavor, version
		return n
	}
	redis62, redis72, redis74, valkey8, valkey9 := server("redis", 9), server("redis", 11), server("redis", 12), server("valkey", 11), server("valkey", 80)
	for _, test := range []struct {
		from, to *topology.Node
		fits     bool
	}{
		{redis62, redis74, true}, {redis74, redis72, false}, {redis72, valkey9, true}, {redis74, valkey9, false},
		{valkey8, redis74, true}, {valkey9, redis74, false}, {valkey9, valkey8, false}, {valkey9, valkey9, true},
	} {
		if err := RequireCompatible(test.from, test.to); (err == nil) != test.fits {
			t.Errorf("version %d to %s %d: %v", test.from.PayloadVersion, test.to.Server.Flavor, test.to.PayloadVersion, err)
		}
	}
}

func TestKeyLimitIsTheTightestOfThree(t *testing.T) {
	for _, test := range []struct {
		settings topology.Settings
		want     SizeLimit
	}{
		{nil, SizeLimit{240 << 20, topology.NodeTimeout, false}},
		{topology.Settings{topology.NodeTimeout: "60000"}, SizeLimit{512 << 20, topology.MaxBulkLen, false}},
		{topology.Settings{topology.MaxBulkLen: "2000", topology.QueryBufferLimit: "1000"}, SizeLimit{1000, topology.QueryBufferLimit, false}},
	} {
		snap := property.Snapshot(slot.All())
		snap.Nodes[0].Settings = test.settings
		if got := KeyLimit(snap, snap.Nodes[0]); got != test.want {
			t.Errorf("%v: got %v, want %v", test.settings, got, test.want)
		}
	}
}

func TestOnlyFaultsThatTouchAMoveBlockIt(t *testing.T) {
	snap := property.Shards(nil)
	move := plan.Plan{Moves: []plan.Move{{From: property.ID(0), To: property.ID(1), Slots: slot.Of(1)}}}
	for _, test := range []struct {
		code   health.Code
		node   int
		slots  slot.Set
		blocks bool
	}{
		{health.NodeDown, 1, slot.Set{}, true},
		{health.NodeDown, 2, slot.Set{}, false},
		{health.ReplicaLinkDown, 3, slot.Set{}, true},
		{health.ReplicaLinkDown, 5, slot.Set{}, false},
		{health.OpenSlot, 0, slot.Of(50), true},
		{health.OpenSlot, 2, slot.Of(500), false},
		{health.StrandedKeys, 2, slot.Of(1), true},
		{health.StrandedKeys, 2, slot.Of(2), false},
		{health.NoReplica, 0, slot.Set{}, false},
	} {
		finding := health.New(test.code, []topology.NodeID{property.ID(test.node)}, test.slots, "", advice.Advice{})
		if blocks := len(Blockers(snap, health.Findings{finding}, move)) > 0; blocks != test.blocks {
			t.Errorf("%s on node %d in %q: blocks is %v", test.code, test.node, test.slots, blocks)
		}
	}
}
