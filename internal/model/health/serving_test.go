package health_test

import (
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestFindingsOfAClusterThatIsUp(t *testing.T) {
	type nodes = []*topology.Node
	full := func(policy string, expiring int64) func(nodes) {
		return func(n nodes) {
			n[0].Memory, n[0].Keys, n[0].Expiring = topology.Memory{Used: 2, Max: 1, Policy: policy}, topology.Keyspace{0: 5}, expiring
		}
	}
	users := func(a, b string) func(nodes) {
		return func(n nodes) {
			for i, line := range []string{a, b} {
				name, user := topology.ParseUser(line)
				n[i].Users = map[string]topology.User{name: user}
			}
		}
	}
	appendOnly := func(values ...string) func(nodes) {
		return func(n nodes) {
			for i, value := range values {
				n[i].Settings = topology.Settings{topology.AppendOnly: value}
			}
		}
	}
	for _, test := range []struct {
		name, want string
		change     func(nodes)
	}{
		{"full", "writes-refused memory-high", full("noeviction", 5)},
		{"nothing expires", "writes-refused memory-high", full("volatile-lru", 0)},
		{"something expires", "memory-high", full("volatile-lru", 1)},
		{"a cache", "memory-high", full("allkeys-lru", 0)},
		{"a replica's disk", "replica-cannot-save", func(n nodes) { n[3].Disk.AppendFailed = true }},
		{"the only replica abstains", "no-failover", func(n nodes) { n[3].Flags = append(n[3].Flags, topology.FlagNoFailover) }},
		{"one of two abstains", "no-replica", func(n nodes) { n[3].Flags, n[4].Primary = append(n[3].Flags, topology.FlagNoFailover), n[0].ID }},
		{"a chain", "chained-replica no-replica", func(n nodes) { n[4].Primary = n[3].ID }},
		{"an older format", "replica-incompatible", func(n nodes) {
			n[0].PayloadVersion, n[3].PayloadVersion, n[3].Replication.LinkUp = 12, 11, false
		}},
		{"a newer format", "", func(n nodes) { n[0].PayloadVersion, n[3].PayloadVersion = 11, 12 }},
		{"a primary's module", "replica-incompatible module-mismatch", func(n nodes) { n[0].Modules = map[string]int64{"m": 1} }},
		{"a host name that is not set", "wrong-address", func(n nodes) {
			n[0].Settings, n[0].Hostname, n[1].Hostname = topology.Settings{topology.EndpointType: "hostname"}, "a", "b"
		}},
		{"only replicas persist", "", appendOnly("no", "no", "no", "yes", "yes", "yes")},
		{"one primary persists", "persistence-mismatch", appendOnly("no", "yes", "no")},
		{"passwords in another order", "", users("user a on #1 #2 +@all", "user a on sanitize-payload #2 #1 +@all")},
		{"other permissions", "user-mismatch", users("user a on #1 +@all", "user a on #1 +get")},
		{"a user that is off", "user-mismatch", users("user a on #1 +@all", "user a off #1 +@all")},
	} {
		snap := live(t, func(_ int, listing string) string { return listing })
		test.change(snap.Nodes)
		var codes []string
		for _, f := range health.Examine(snap) {
			codes = append(codes, string(f.Code))
		}
		if got := strings.Join(codes, " "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
