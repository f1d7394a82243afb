package roll

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// cluster has the primary a with the replicas b and c, and the primary d with the replica e.
func cluster(change func(nodes map[string]*topology.Node)) *topology.Snapshot {
	nodes := map[string]*topology.Node{}
	for i, spec := range []string{"a", "ba", "ca", "d", "ed"} {
		n := &topology.Node{Member: topology.Member{ID: topology.NodeID(spec[:1]), Addr: topology.Addr{Host: "h", Port: i + 1}, Primary: topology.NodeID(spec[1:])}}
		n.Server = topology.Server{Flavor: topology.Redis, Version: "7.2.0"}
		if n.Flags, n.Replication.LinkUp = []topology.Flag{topology.FlagReplica}, true; n.Primary == "" {
			n.Flags, n.Slots = []topology.Flag{topology.FlagPrimary}, slot.Of(slot.Slot(i))
		}
		nodes[spec[:1]] = n
	}
	if change != nil {
		change(nodes)
	}
	return topology.NewSnapshot(slices.Collect(maps.Values(nodes)))
}

func TestPlan(t *testing.T) {
	type nodes = map[string]*topology.Node
	lone := func(n nodes) { delete(n, "e") }
	for name, c := range map[string]struct {
		change    func(nodes)
		due, want string
		goal      Goal
	}{
		"all":             {due: "abcde", want: "restart b,restart c,restart e,failover b,restart a,failback a,failover e,restart d,failback d"},
		"none":            {},
		"displaced":       {due: "bde", want: "restart b,failback b,restart e,failover e,restart d,failback d"},
		"named primary":   {goal: Goal{Primaries: []topology.NodeID{"c", "d"}}, want: "failback c"},
		"named successor": {due: "a", goal: Goal{Primaries: []topology.NodeID{"c"}}, want: "failover c,restart a"},
		"unfit replica":   {change: func(n nodes) { n["b"].Replication.LinkUp = false }, due: "a", want: "failover c,restart a,failback a"},
		"no slots":        {change: func(n nodes) { n["d"].Slots = slot.Set{} }, due: "de", want: "restart e,restart d"},
		"lone":            {change: lone, due: "d", want: "h:4 has no replica, so its slots would be down while it restarts"},
		"lone in memory":  {change: lone, due: "d", goal: Goal{AcceptDowntime: true}, want: "h:4 has no replica, no append-only file and no save points, so it would come back empty"},
		"lone on disk": {change: func(n nodes) { lone(n); n["d"].Settings = topology.Settings{topology.AppendOnly: "yes"} },
			due: "d", goal: Goal{AcceptDowntime: true}, want: "restart d"},
	} {
		c.goal.Due = Due{}
		for _, id := range c.due {
			c.goal.Due[topology.NodeID(id)] = true
		}
		steps, err := Plan(cluster(c.change), c.goal)
		var got []string
		for _, s := range steps {
			got = append(got, fmt.Sprint(s.Kind, " ", s.Node))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if got := strings.Join(got, ","); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestANewerReplicaLeadsOnlyThoseThatCanReadIt(t *testing.T) {
	snap := cluster(func(n map[string]*topology.Node) { n["b"].Server.Version, n["e"].Server.Version = "7.4.0", "7.4.0" })
	for primary, c := range map[topology.NodeID]struct{ preferred, want topology.NodeID }{"a": {"b", "c"}, "d": {"e", "e"}} {
		if got, err := successor(snap, snap.Node(primary), c.preferred, unfitToLead); err != nil || got.ID != c.want {
			t.Errorf("successor of %s: got %v, %v", primary, got, err)
		}
	}
}

func TestOnlyAReplicaIsRestarted(t *testing.T) {
	snap := cluster(nil)
	for id, allowed := range map[topology.NodeID]bool{"a": false, "b": true} {
		if err := requireRestartable(snap, snap.Node(id), Step{Downtime: true}); (err == nil) != allowed {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestDueGoesByUptime(t *testing.T) {
	now := time.Now()
	due := DueAt(cluster(func(n map[string]*topology.Node) {
		n["a"].LongestUptime, n["b"].LongestUptime = 61*time.Second, 59*time.Second
	}), now, now.Add(-time.Minute))
	if !maps.Equal(due, Due{"a": true}) {
		t.Errorf("got %v", due)
	}
}
