package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestAddNode(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}, Hosts: []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}})
	data := x.Fill(slotsOfA, 2)
	app := x.Write(testbed.Workload{Slots: slotsOfA.Union(slotsOfB)})
	primary, replica := x.Add(testbed.Config{NodeTimeout: quickFailover}), x.Add(x.a.Config)
	if x.a.Build.AtLeast(7, 0) {
		for _, s := range x.Servers[:3] {
			s.Do("FUNCTION", "LOAD", library)
		}
		primary.Do("FUNCTION", "LOAD", strings.Replace(library, "return 1", "return 2", 1))
		readOnly(t).run(t, "add-node", primary.Addr(), x.Addr(), "--yes").exits(4, "function libraries")
		primary.Do("FUNCTION", "FLUSH")
	}
	readOnly(t).run(t, "add-node", newTrio(t, testbed.Shape{}).Addr(), x.Addr(), "--yes").exits(4, "another cluster")
	readOnly(t).run(t, "add-node", primary.Addr(), x.Addr(), "--rebalance", "--simulate").exits(0, "+4096")

	ctl(t, "add-node", replica.Addr(), x.Addr(), "--replica", "--yes").exits(0)
	equal(t, "its primary is on another host", replica.Info("master_host") != replica.Host, true)
	equal(t, "its link", replica.Info("master_link_status"), "up")
	readOnly(t).run(t, "add-node", replica.Addr(), x.Addr(), "--replica").exits(0)

	replica.Freeze() // an unrelated member that does not answer must not hang it
	ctl(t, "add-node", primary.Addr(), x.Addr(), "--yes", "--connect-timeout", "1s").exits(0)
	replica.Thaw()
	ctl(t, x.reshard(primary, "0-9")...).exits(0)
	readOnly(t).run(t, "add-node", primary.Addr(), x.Addr()).exits(0)
	if x.a.Build.AtLeast(7, 0) {
		equal(t, "the function's result", primary.Do("FCALL", "hello", 0), "1")
	}
	app.Verify()
	x.Settle()
	x.RequireIntact(data...)
}

func TestDelNode(t *testing.T) {
	t.Parallel()
	// The ban on a forgotten node is a minute, and Valkey's return comes after one node timeout.
	x := newTrio(t, testbed.Shape{Replicas: 1, Config: testbed.Config{NodeTimeout: quickFailover}})
	data := x.Fill(slotsOfA, 2)
	app := x.Write(testbed.Workload{Slots: slotsOfA.Union(slotsOfB)})
	id, orphan, dead := x.a.ID(), x.ReplicaOf(x.a), x.ReplicaOf(x.c)
	readOnly(t).run(t, "del-node", x.c.Addr(), id[:6], "--yes").exits(4, "--drain")
	readOnly(t).run(t, "del-node", x.c.Addr(), id, "--drain", "--simulate").exits(0, "200 slots")

	deadID := dead.ID()
	dead.Kill()
	ctl(t, "del-node", x.c.Addr(), deadID, "--yes").exits(0)
	ctl(t, "del-node", x.a.Addr(), x.a.Addr(), "--drain", "--yes").exits(0)
	equal(t, "the replica goes where one is needed", x.ReplicaOf(x.c), orphan)
	equal(t, "the slots went to the primary with fewest", x.b.Slots().String(), "0-399")
	for _, again := range []string{id, x.a.Addr(), deadID} {
		readOnly(t).run(t, "del-node", x.c.Addr(), again, "--drain", "--yes").exits(0, "nothing to remove")
	}
	ctl(t, "del-node", x.c.Addr(), "ffff", "--yes").exits(2, x.b.Addr())

	time.Sleep(2 * quickFailover)
	equal(t, "the removed node's peers", len(x.a.View().Members), 1)
	x.a.Kill()
	for _, s := range x.Running() {
		equal(t, "members", len(s.View().Members), 4)
	}
	app.Verify()
	x.RequireIntact(data...)
}

func TestFailoverAndPlacement(t *testing.T) {
	t.Parallel()
	hosts := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.3", "127.0.0.4", "127.0.0.2"}
	x := newTrio(t, testbed.Shape{Replicas: 1, Hosts: hosts, Config: testbed.Config{NodeTimeout: 2 * time.Second}})
	app := x.Write(testbed.Workload{Slots: slotsOfA})
	successor := x.ReplicaOf(x.a)
	ctl(t, "check", x.Addr(), "--strict").exits(0)
	ctl(t, "failover", x.Addr(), "--evacuate", "127.0.0.9", "--yes").exits(2, "127.0.0.2")

	readOnly(t).run(t, "failover", x.Addr(), successor.ID(), "--simulate").exits(0, "promote "+successor.Addr())
	ctl(t, "failover", x.Addr(), successor.ID(), "--yes").exits(0)
	equal(t, "the old primary follows", x.ReplicaOf(successor), x.a)
	readOnly(t).run(t, "failover", x.Addr(), successor.ID(), "--simulate").exits(0, "promote "+x.a.Addr())

	equal(t, "the host is named", strings.Contains(finding(t, x.Addr(), health.HostRisk).Message, "127.0.0.3"), true)
	equal(t, "steps to mend it", strings.Count(ctl(t, x.fix("--placement")...).exits(0).stdout, "- promote"), 1)
	ctl(t, "check", x.Addr(), "--strict").exits(0)

	zones := []string{"--zone", "127.0.0.2=east", "127.0.0.3=east", "--zone", "127.0.0.4=west"}
	finding(t, x.Addr(), health.ZoneRisk, zones...)
	readOnly(t).run(t, append([]string{"failover", x.Addr(), "--evacuate", "east", "--yes"}, zones...)...).exits(4, "no replica in sync elsewhere")
	ctl(t, append([]string{"failover", x.Addr(), "--evacuate", "west", "--yes"}, zones...)...).exits(0)
	equal(t, "c is a primary", x.c.IsPrimary(), false)
	app.Verify()
	x.RequireWhole()
}

func TestFixPlacementMovesReplicas(t *testing.T) {
	t.Parallel()
	// Both of the first two shards are on one host each, and the third has a replica to spare.
	hosts := []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.2", "127.0.0.3", "127.0.0.2"}
	x := newTrio(t, testbed.Shape{Replicas: 1, Hosts: hosts, Config: testbed.Config{NodeTimeout: quickFailover}})
	data := x.Fill(slot.Of(1, 201), 10)
	ctl(t, x.fix("--placement")...).exits(0, "spare replica")
	ctl(t, "add-node", x.Add(x.c.Config).Addr(), x.Addr(), "--replica-of", x.c.ID(), "--yes").exits(0)
	moved := false
	watching(func(r request) {
		moved = moved || r.is("CLUSTER REPLICATE")
		for _, primary := range x.Servers[:3] {
			if r.is("CLUSTER REPLICATE") && !strings.Contains(primary.Do("INFO", "replication"), "state=online") {
				t.Errorf("%s was left with no replica", primary.Addr())
			}
		}
	}).run(t, x.fix("--placement")...).exits(0)
	equal(t, "a replica was moved", moved, true)
	ctl(t, "check", x.Addr(), "--strict").exits(0)
	x.RequireIntact(data...)
}

func TestCreateSpreadsOverZones(t *testing.T) {
	t.Parallel()
	c, args := testbed.StartAll(t, testbed.Config{}, 6), []string{"--replicas", "1"}
	zoneOf := map[int]string{}
	for i, s := range c.Servers {
		if zoneOf[s.Port] = fmt.Sprint("zone", i/2); s.Build.IsValkey && s.Build.AtLeast(8, 1) {
			s.Do("CONFIG", "SET", "availability-zone", zoneOf[s.Port])
		} else {
			args = append(args, "--zone", s.Addr()+"="+zoneOf[s.Port])
		}
	}
	ctl(t, create(c, args...)...).exits(0, "zone2")
	for i, primary := range c.Primaries() {
		equal(t, "the primary's zone", zoneOf[primary.Port], fmt.Sprint("zone", i))
		equal(t, "its replica is in the same zone", zoneOf[c.ReplicaOf(primary).Port] == zoneOf[primary.Port], false)
	}
}

func TestCallAndSetTimeout(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Empty: 1})
	app := x.Write(testbed.Workload{Slots: slot.Span(400, 499)}) // on c, whose keys nothing counts
	x.a.Do("RPUSH", testbed.Tag(1), "a\x1b[2J", "b")
	ctl(t, "call", x.Addr(), "DBSIZE").exits(0, x.a.Addr()+": 1", x.b.Addr()+": 0")
	ctl(t, "call", x.Addr(), "LRANGE", testbed.Tag(1), "0", "-1").exits(1, `a\x1b[2J`, x.b.Addr()+": (error) MOVED")
	for _, command := range [][]string{{"FLUSHALL"}, {"CONFIG", "SET", "maxmemory", "1"}, {"EVAL", "return 1", "0"}} {
		readOnly(t).run(t, append([]string{"call", x.Addr()}, command...)...).exits(4, "--yes")
	}
	if x.a.Build.AtLeast(7, 0) {
		(&wire{stdin: library}).run(t, "-x", "--cluster", "call", x.Addr(), "FUNCTION", "LOAD", "--cluster-only-masters").exits(0)
		equal(t, "the function's result", x.c.Do("FCALL", "hello", 0), "1")
	}
	ctl(t, "set-timeout", x.Addr(), "20000", "--yes").exits(0)
	saved, err := os.ReadFile(filepath.Join(x.b.Dir, "server.conf"))
	must(t, err)
	equal(t, "the timeout is saved", strings.Contains(string(saved), "cluster-node-timeout 20000"), true)

	x.Servers[3].Kill()
	ctl(t, "call", x.Addr(), "PING").exits(1, "1 of 4")
	ctl(t, "--cluster", "set-timeout", x.Addr(), "9000").exits(1, "3 OK, 1 ERR")
	ctl(t, "__complete", "del-node", x.Addr(), "").exits(0, x.b.ID()[:8]+"\tprimary "+x.b.Addr())
	app.Verify()
}
