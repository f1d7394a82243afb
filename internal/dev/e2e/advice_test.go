package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// follow runs the ctl command at the end of some advice as printed, confirming it. fresh stands for NEW.
func follow(t *testing.T, advice, fresh string) outcome {
	t.Helper()
	at := strings.LastIndex(": "+advice, ": ctl ")
	if at < 0 {
		t.Fatalf("no command in %q", advice)
	}
	command := strings.Replace(advice[at:], " NEW ", " "+fresh+" ", 1)
	if !strings.HasPrefix(command, "ctl check ") {
		command += " --yes"
	}
	return shell(t, t.TempDir(), command)
}

// mends requires a finding, follows its advice, and requires the finding to be gone.
func (x trio) mends(code health.Code, flags ...string) {
	x.t.Helper()
	x.mendsAt(x.c.Addr(), code, flags...)
}

func (x trio) mendsAt(addr string, code health.Code, flags ...string) {
	x.t.Helper()
	x.mendsStaged(func() {}, addr, code, flags...)
}

// mendsStaged calls stage before each look, for a fault that may pass before check sees it.
func (x trio) mendsStaged(stage func(), addr string, code health.Code, flags ...string) {
	x.t.Helper()
	look := func() document { return ctl(x.t, append([]string{"check", addr, "--json"}, flags...)...).json() }
	var advice, fresh string
	testbed.Until(x.t, "check finds "+string(code), func() bool {
		stage()
		advice = look().adviceFor(code)
		return advice != ""
	})
	if strings.Contains(advice, " NEW ") {
		config := x.a.Config
		config.Host = "127.0.0.9"
		fresh = x.Add(config).Addr()
	}
	o := follow(x.t, advice, fresh).exits(0)
	if left := look().Findings.With(code); len(left) > 0 {
		x.t.Fatalf("%s: %s, after %s", code, left[0].Message, o)
	}
}

func TestCheckDuringAMoveReportsNoError(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		c := testbed.Form(t, testbed.Shape{Primaries: 3, Replicas: 1})
		data, writer := c.Load(testbed.Strings{Prefix: "key", Count: 20_000, Size: 16}), c.Write(testbed.Workload{})
		sawRun := false
		for checks, weight := 0, 2; checks < 100; weight = 3 - weight {
			moved := make(chan outcome, 1)
			go func() {
				moved <- ctl(t, "rebalance", c.Addr(), "--yes", "--engine", engine, "--limit-keys", "1000", "--weight", fmt.Sprint(c.Servers[0].ID(), "=", weight))
			}()
			for ; len(moved) == 0 && checks < 100; checks++ {
				o := ctl(t, "check", c.Addr(), "--json")
				if sawRun = sawRun || o.json().adviceFor(health.RunInProgress) != ""; o.code != 0 {
					t.Errorf("check %d: %s", checks, o)
				}
			}
			(<-moved).exits(0)
		}
		equal(t, "a check saw the run", sawRun || engine == "atomic", true)
		writer.Verify()
		c.RequireIntact(data)
	})
}

func TestARunExcusesOnlyItsOwnSlots(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Empty: 1})
	x.Fill(slot.Of(1), 5)
	var advice string
	once(1, request.moves, func() {
		advice = ctl(t, "check", x.Addr(), "--json").exits(0).json().adviceFor(health.RunInProgress)
		open(x.c, x.Servers[3], 500)
		equal(t, "the open slots", finding(t, x.Addr(), health.OpenSlot).Slots.String(), "500")
		stabilise(500, x.c, x.Servers[3])
	}).run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(0)
	equal(t, "the run is still named", strings.Contains(follow(t, advice, "").exits(0).stdout, "run-in-progress"), false)
}

func TestCreateOnUsedNodes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(1, 200), 5)
	extra := x.Add(testbed.Config{})
	follow(t, ctl(t, append([]string{"create", "--yes", "--json"}, x.Addrs()...)...).exits(4).json().Advice, "").exits(0, extra.Addr()+" is a member")
	x.RequireIntact(data...)

	twins := testbed.StartAll(t, testbed.Config{}, 2)
	conf, err := os.ReadFile(filepath.Join(twins.Servers[0].Dir, "nodes.conf"))
	must(t, err)
	twins.Servers[1].Kill()
	must(t, os.WriteFile(filepath.Join(twins.Servers[1].Dir, "nodes.conf"), conf, 0o600))
	twins.Servers[1].Start()
	ctl(t, append([]string{"create", "--yes"}, twins.Addrs()...)...).exits(4, "two servers with one node id")
}

// Some servers take the slots of the keys that they find in a backup's file. Others drop the keys.
func TestCreateKeepsTheKeysOfLoneNodes(t *testing.T) {
	t.Parallel()
	c := testbed.StartAll(t, testbed.Config{Lines: []string{"cluster-require-full-coverage no"}}, 3)
	var data []testbed.Strings
	for i, s := range c.Servers {
		own := slot.Slot(7000 * i)
		d := testbed.Strings{Prefix: testbed.Tag(own), Count: 1, Size: 8}
		s.Do("CLUSTER", "ADDSLOTS", int(own))
		testbed.Eventually(t, func() error { return s.Try("SET", d.Key(0), d.Value(0)).Err() })
		data = append(data, d)
	}
	ctl(t, "fix", strings.Join(c.Addrs(), ","), "--yes").exits(2, "--keep-data")
	follow(t, ctl(t, append([]string{"create", "--yes", "--json"}, c.Addrs()...)...).exits(4, "already holds").json().Advice, "").exits(0)
	c.RequireIntact(data...)
}

func TestCallAsksByWhatACommandDoes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	for command, code := range map[string]int{"CONFIG GET maxmemory": 0, "slowlog get": 0, "CLUSTER INFO": 0, "SCRIPT FLUSH": 4, "KEYS *": 4, "CLUSTER RESET HARD": 4} {
		o := ctl(t, append([]string{"call", x.Addr()}, strings.Fields(command)...)...).exits(code)
		equal(t, "the plan shows "+command, strings.Contains(strings.ReplaceAll(o.stdout, "'", ""), "  "+command), code == 4)
	}
}

func TestAdviceMendsItsFinding(t *testing.T) {
	t.Parallel()
	onHosts := func(hosts ...string) testbed.Shape {
		shape := withReplicas()
		shape.Hosts = hosts
		return shape
	}
	parallel(t, "slots", func(t *testing.T) {
		x := newTrio(t, withoutReplicas())
		data := x.Fill(slot.Of(1, 2, 3), 10)
		open(x.a, x.b, 1)
		x.mends(health.OpenSlot)
		strand(x.a, x.b, 2, 4)
		x.mends(health.StrandedKeys)
		uncover(x, 3)
		x.mends(health.UncoveredSlot)
		x.b.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
		x.mends(health.SettingMismatch)
		x.RequireIntact(data...)
	})
	parallel(t, "memory", func(t *testing.T) {
		x := newTrio(t, withoutReplicas())
		var data []testbed.Strings
		for s := range slot.Slot(30) {
			data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(s), Count: 10, Size: 100_000}))
		}
		setMaxmemory(x.a, 2<<20)
		x.mends(health.MemoryHigh)
		x.RequireIntact(data...)
	})
	parallel(t, "new addresses", func(t *testing.T) {
		for _, code := range []health.Code{health.PeerUnseen, health.DoubleOwner} {
			x := newTrio(t, testbed.Shape{})
			data := x.Fill(slot.Of(5), 10)
			moveToNewAddresses(x.Cluster)
			x.b.Pipe([][]any{{"CLUSTER", "DELSLOTS", 5}, {"CLUSTER", "ADDSLOTS", 5}})
			x.mendsAt(strings.Join(x.Addrs(), ","), code)
			x.RequireIntact(data...)
		}
	})
	parallel(t, "epochs", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		moveToNewAddresses(x.Cluster)
		editOwnLine(t, x.a, func(fields []string) []string { return slices.Replace(fields, 6, 7, "2") })
		x.mendsAt(strings.Join(x.Addrs(), ","), health.EqualEpochs)
	})
	if !testbed.DefaultBuild(t).AtLeast(7, 0) { // newer servers heal that by themselves
		parallel(t, "views", func(t *testing.T) {
			x := newTrio(t, testbed.Shape{})
			x.c.Do("CLUSTER", "SETSLOT", 5, "NODE", x.b.ID()) // b has the higher epoch, so gossip leaves that
			x.mends(health.ViewsDisagree)
		})
	}
	if build := testbed.DefaultBuild(t); build.IsValkey {
		parallel(t, "a replica's mark", func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Replicas: 1})
			replica := x.ReplicaOf(x.b)
			x.b.Do("CLUSTER", "SETSLOT", 5, "IMPORTING", x.a.ID())
			mend := dropOut(t, replica)
			x.b.Do("CLUSTER", "SETSLOT", 5, "STABLE")
			x.b.Do("CONFIG", "SET", "repl-backlog-size", 16<<10)
			x.Load(testbed.Strings{Prefix: testbed.Tag(200), Count: 20, Size: 20_000}) // so that it misses that in a full sync
			mend()
			x.Settle()
			x.mends(health.ReplicaOpenSlot)
		})
	} else if build.HasAtomic() {
		parallel(t, "a stuck job", func(t *testing.T) {
			x := newTrio(t, testbed.Shape{})
			open(x.a, x.c, 100)
			x.b.Do("CLUSTER", "MIGRATION", "IMPORT", 0, 19)
			x.mends(health.StuckMigration)
		})
	}
	parallel(t, "replicas", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		x.mends(health.SingleHost)
		for code, stop := range map[health.Code]func(*testbed.Server){health.NodeDown: (*testbed.Server).Kill, health.NodeFrozen: (*testbed.Server).Freeze} {
			replica := x.ReplicaOf(map[health.Code]*testbed.Server{health.NodeDown: x.b, health.NodeFrozen: x.c}[code])
			id := topology.NodeID(replica.ID())
			stop(replica)
			testbed.Until(t, "it has failed", func() bool { return x.c.View().Member(id).Has(topology.FlagFailed) })
			x.mends(code)
			replica.Kill()
		}
		for range len(ctl(t, "check", x.Addr(), "--json").json().Findings.With(health.NoReplica)) - 1 {
			ctl(t, "add-node", x.Add(x.a.Config).Addr(), x.Addr(), "--replica", "--yes").exits(0)
		}
		x.mends(health.NoReplica)
	})
	parallel(t, "waiting", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{Replicas: 1})
		replica := x.ReplicaOf(x.b)
		x.mendsStaged(func() { later(t, 4*time.Second, dropOut(t, replica)) }, x.c.Addr(), health.ReplicaLinkDown)
		x.restartSlowly(x.a, 3*time.Second)
		x.mendsStaged(func() { x.a.Kill(); x.a.Launch() }, x.c.Addr(), health.NodeLoading)
		x.a.Lines = nil
		x.mendsStaged(func() { x.a.Kill(); x.a.Start() }, x.c.Addr(), health.ClusterDown)
	})
	parallel(t, "no election", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		data := x.Fill(slot.Of(1, 201), 10)
		ids := []topology.NodeID{topology.NodeID(x.a.ID()), topology.NodeID(x.b.ID())}
		x.crash(x.a)
		x.crash(x.b)
		testbed.Until(t, "both are suspected", func() bool { return x.c.View().Member(ids[0]).Failing() && x.c.View().Member(ids[1]).Failing() })
		follow(t, ctl(t, "check", x.c.Addr(), "--json").exits(1).json().adviceFor(health.NodeDown), "")
		for _, f := range ctl(t, "check", x.c.Addr(), "--json").json().Findings.With(health.NodeDown) {
			equal(t, "slots on a dead node", f.Slots.String(), "")
		}
		x.RequireIntact(data...)
	})
	parallel(t, "hosts", func(t *testing.T) {
		newTrio(t, onHosts("127.0.0.1", "127.0.0.1", "127.0.0.3", "127.0.0.2", "127.0.0.2", "127.0.0.2")).mends(health.HostRisk)
	})
	parallel(t, "zones", func(t *testing.T) {
		x := newTrio(t, onHosts("127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5", "127.0.0.6"))
		zones := []string{"--zone", "127.0.0.1=a,127.0.0.2=a,127.0.0.3=c,127.0.0.4=b,127.0.0.5=b,127.0.0.6=b"}
		dead := x.ReplicaOf(x.c)
		dead.Kill()
		o := ctl(t, x.fix(append(zones, "--placement")...)...).exits(1, "resolve the errors first")
		equal(t, "fix advises itself", strings.Contains(o.stdout+o.stderr, "--placement"), false)
		dead.Start()
		x.Settle()
		x.mends(health.ZoneRisk, zones...)
	})
}

func TestPlacementPromotesNoServerThatItsShardCannotRead(t *testing.T) {
	t.Parallel()
	older, newer := testbed.OlderAndNewer(t)
	shape := withReplicas()
	shape.Hosts = []string{"127.0.0.1", "127.0.0.1", "127.0.0.3", "127.0.0.2", "127.0.0.2", "127.0.0.2"}
	shape.Builds = []testbed.Build{older, older, older, newer, newer, newer}
	x := newTrio(t, shape)
	ctl(t, x.fix("--placement")...).exits(0)
	equal(t, "the older primaries stay", x.a.IsPrimary() && x.b.IsPrimary(), older.String() != newer.String())
}

// editOwnLine restarts a server with its own line of nodes.conf changed.
func editOwnLine(t *testing.T, s *testbed.Server, edit func(fields []string) []string) {
	t.Helper()
	s.Kill()
	file := filepath.Join(s.Dir, "nodes.conf")
	conf, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, regexp.MustCompile(`.*myself.*`).ReplaceAllFunc(conf, func(line []byte) []byte {
		return []byte(strings.Join(edit(strings.Fields(string(line))), " "))
	}), 0o600))
	s.Start()
}
