package fix

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestDeadNodesAreGivenUpOnlyWhenAllowed(t *testing.T) {
	type nodes = []*topology.Node
	gone := &topology.Fault{Kind: topology.Replaced}
	both := Options{ForceFailover: true, AcceptDataLoss: true}
	for _, test := range []struct {
		name      string
		arrange   func(nodes)
		options   Options
		steps     string
		adoptions int
	}{
		{"a healthy cluster", nil, both, "", 0},
		{"no flag", func(n nodes) { n[0].Fault = gone }, Options{}, "", 0},
		{"a live replica", func(n nodes) { n[0].Fault = gone }, both, "takeover 3 0", 0},
		{"a live replica, not to be promoted", func(n nodes) { n[0].Fault = gone }, Options{AcceptDataLoss: true}, "", 0},
		{"the replica that has most", func(n nodes) {
			n[0].Fault, n[4].Primary, n[4].Replication.Offset = gone, n[0].ID, 9
		}, both, "takeover 4 0", 0},
		{"an empty replica", func(n nodes) { n[0].Fault, n[3].Keys = gone, nil }, Options{ForceFailover: true}, "", 0},
		{"a replica that never synced", func(n nodes) { n[0].Fault, n[3].Replication.NeverLinked = gone, true }, Options{ForceFailover: true}, "", 0},
		{"an empty replica, with its data given up", func(n nodes) { n[0].Fault, n[3].Keys = gone, nil }, Options{AcceptDataLoss: true}, "takeover 3 0", 0},
		{"a replica with data, before an empty one that is ahead", func(n nodes) {
			n[0].Fault, n[4].Primary, n[4].Replication.Offset, n[4].Keys = gone, n[0].ID, 9, nil
		}, both, "takeover 3 0", 0},
		{"only ctl cannot reach it", func(n nodes) { n[0].Fault = &topology.Fault{Kind: topology.Down} }, both, "", 0},
		{"a replica that is loading", func(n nodes) { n[0].Fault, n[3].Fault = gone, &topology.Fault{Kind: topology.Loading} }, both, "", 0},
		{"a lost shard", func(n nodes) { n[0].Fault, n[3].Fault = gone, gone }, both, "", 1},
		{"a lost shard, not given up", func(n nodes) { n[0].Fault, n[3].Fault = gone, gone }, Options{ForceFailover: true}, "", 0},
	} {
		snap := property.Shards(func(n nodes) {
			for _, replica := range n[3:] {
				replica.Keys = topology.Keyspace{0: 1}
			}
			if test.arrange != nil {
				test.arrange(n)
			}
		})
		round := Plan(snap, nil, test.options, Round{})
		if steps := property.Describe(round.Before, nil); steps != test.steps || len(round.Repairs.Adopt) != test.adoptions {
			t.Errorf("%s: got steps %q and adoptions %v", test.name, steps, round.Repairs.Adopt)
		}
	}
}
