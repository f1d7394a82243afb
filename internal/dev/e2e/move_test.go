package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestWeightedRebalanceUnderWrites(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		c := testbed.Form(t, testbed.Shape{Primaries: 3, Empty: 1, Replicas: 1})
		data := c.Load(testbed.Strings{Prefix: "key:", Count: 20_000, Size: 50})
		app := c.Write(testbed.Workload{})
		args := []string{"rebalance", c.Addr(), "--weight", c.Servers[3].Addr() + "=0.5", "--engine", engine, "--json"}

		simulated := readOnly(t).run(t, append(args, "--simulate")...).exits(0).json()
		unconfirmed := ctl(t, args...).exits(4).json()
		equal(t, "the refusal names the flag", strings.Contains(unconfirmed.Advice, "--yes"), true)
		equal(t, "slots after a refusal", c.Servers[3].Slots().Len(), 0)

		done := ctl(t, append(args, "--yes")...).exits(0).json()
		c.RequireIntact(data)
		equal(t, "the new primary's share", c.Servers[3].Slots().Len(), 2340)
		for i, move := range done.Moves {
			equal(t, "engine", move.Engine, engine)
			equal(t, "the simulated move", simulated.Moves[i].Slots.String(), move.Slots.String())
		}
		equal(t, "moves of a second run", len(ctl(t, append(args, "--yes")...).exits(0).json().Moves), 0)
		app.Verify()
		equal(t, "writes that failed", app.Failed, 0)
		ctl(t, "check", c.Addr()).exits(0)
	})
}

func TestEveryKindOfKeyMoves(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		build, dbs, shape := testbed.DefaultBuild(t), []int{0}, testbed.Shape{}
		if build.AtLeast(9, 0) {
			dbs, shape.Lines = []int{0, 3, 7}, []string{"cluster-databases 8"}
		}
		x := newTrio(t, shape)
		tag := testbed.Tag(1)
		var members []any
		for i := range 2000 {
			members = append(members, i, "m"+strconv.Itoa(i))
		}
		commands := map[string][]any{
			"": {"SET", "the empty name"}, tag + "\x00\xff\r\n \"": {"SET", "\x00binary\xff"}, tag + "expiring": {"SET", "v", "EX", 5000},
			tag + "list": append([]any{"RPUSH"}, members...), tag + "set": append([]any{"SADD"}, members...),
			tag + "hash": append([]any{"HSET"}, members...), tag + "zset": append([]any{"ZADD"}, members...),
			tag + "stream": {"XADD", "1-1", "f", "v"}, tag + "hll": {"PFADD", "a", "b"}, tag + strings.Repeat("long", 5000): {"SET", "v"},
		}
		contents := func() map[string]string {
			found := map[string]string{}
			for _, db := range dbs {
				client := x.Client(db, time.Minute)
				for key := range commands {
					value, err := client.Read(key)
					must(t, err)
					ttl, _ := client.Do("TTL", key)
					found[fmt.Sprint(db, " ", key)] = fmt.Sprint(value, " expires:", ttl.(int64) > 4000)
				}
			}
			return found
		}
		for _, db := range dbs {
			client := x.Client(db, time.Minute)
			for key, command := range commands {
				_, err := client.Do(command[0].(string), key, command[1:]...)
				must(t, err)
			}
			_, err := client.Do("SET", tag+"expired", "v", "PX", 1)
			must(t, err)
		}
		before := contents()

		ctl(t, x.reshard(x.b, "0-9", "--engine", engine, "--pipeline", "3")...).exits(0)
		x.RequireWhole()
		equal(t, "the owner", x.OwnerOf(1), x.b)
		for key, value := range contents() {
			equal(t, fmt.Sprintf("key %.40q", key), value, before[key])
		}
		testbed.Until(t, "the source is empty", func() bool { return !strings.Contains(x.a.Do("INFO", "keyspace"), "keys=") })
	})
}

func TestBatchesAreBoundedByCountAndBytes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	small := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 9000, Size: 10})
	large := x.Load(testbed.Strings{Prefix: testbed.Tag(2), Count: 40, Size: 300 << 10})
	most := map[slot.Slot]int{}
	watching(func(r request) {
		if keys := r.keys(); len(keys) > 0 {
			most[slot.ForKey(keys[0])] = max(most[slot.ForKey(keys[0])], len(keys))
		}
	}).run(t, x.reshard(x.b, "1-2", "--engine", "classic", "--pipeline", "50", "--max-stall", "1s")...).exits(0)
	equal(t, "the largest batch of small keys", most[1], 50)
	equal(t, "the largest batch of large keys is at most 1 MiB", most[2] <= 3, true)
	x.RequireIntact(small, large)
}

func TestNoNodeIsSourceAndTargetAtOnce(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		moving := slot.FromRanges(slot.Range{First: 0, Last: 49}, slot.Range{First: 200, Last: 249}, slot.Range{First: 400, Last: 449})
		data := x.Fill(moving, 5)
		app := x.Write(testbed.Workload{Slots: moving})
		saved := plan.Saved{Version: 1}
		for i, s := range x.Servers {
			id, next, slots := topology.NodeID(s.ID()), topology.NodeID(x.Servers[(i+1)%3].ID()), s.Slots()
			saved.Nodes = append(saved.Nodes, plan.SavedNode{ID: id, Addr: topology.Addr{Host: s.Host, Port: s.Port}, Before: slots.Len(), After: slots.Len()})
			saved.Moves = append(saved.Moves, plan.SavedMove{From: id, To: next, Slots: slots.Head(50), Count: 50})
		}
		encoded, err := json.Marshal(saved)
		must(t, err)
		for _, s := range x.Servers {
			s.Do("CONFIG", "SET", "rdb-key-save-delay", 1000) // so that jobs last long enough to be seen
		}
		sources, targets := map[*testbed.Server]bool{}, map[*testbed.Server]bool{}
		w := watching(func(r request) {
			if !r.moves() && !pollsJob(r) {
				return
			}
			for _, s := range x.Servers {
				sends, receives := rolesInMoves(s)
				sources[s], targets[s] = sources[s] || sends, targets[s] || receives
				// A server may refuse a second job, so the request counts too.
				if r.startsJob() && r.addr == s.Addr() {
					sends, receives = sends || s.Build.IsValkey, receives || !s.Build.IsValkey
				}
				if sends && receives {
					t.Errorf("%s is importing and migrating", s.Addr())
				}
			}
		})
		w.stdin = string(encoded)
		w.run(t, "apply", "-", "--yes", "--engine", engine).exits(0)
		for _, s := range x.Servers {
			equal(t, s.Addr()+" was seen in each role", sources[s] && targets[s], true)
		}
		equal(t, "the first slots of a", x.a.Slots().String(), "50-199,400-449")
		app.Verify()
		x.RequireIntact(data...)
	})
}

// rolesInMoves goes by a server's marks and its running jobs, which set none.
func rolesInMoves(s *testbed.Server) (sends, receives bool) {
	me := s.View().Me()
	sends, receives = len(me.Migrating) > 0, len(me.Importing) > 0
	list := []any{"CLUSTER", "MIGRATION", "STATUS", "ALL"}
	if s.Build.IsValkey {
		list = []any{"CLUSTER", "GETSLOTMIGRATIONS"}
	}
	jobs, _ := s.Try(list...).Slice() // an older server has none
	for _, job := range jobs {
		fields := map[any]string{}
		for pair := range slices.Chunk(job.([]any), 2) {
			fields[pair[0]] = strings.ToLower(fmt.Sprint(pair[1]))
		}
		if !slices.Contains([]string{"completed", "success", "canceled", "cancelled", "failed"}, fields["state"]) {
			imports := fields["operation"] == "import"
			sends, receives = sends || !imports, receives || imports
		}
	}
	return sends, receives
}

func TestWeightZeroEmptiesANode(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, migration := range []string{"yes", "no"} {
			parallel(t, "replica migration "+migration, func(t *testing.T) {
				x := newTrio(t, testbed.Shape{Replicas: 1, Config: testbed.Config{Lines: []string{"cluster-allow-replica-migration " + migration}}})
				data := x.Fill(slotsOfA, 3)
				// These weights leave c as it is, and give all of a to b.
				args := []string{"rebalance", x.c.Addr(), "--weight", x.a.Addr() + "=0", x.b.Addr() + "=400," + x.c.Addr() + "=15984", "--engine", engine, "--yes"}
				ctl(t, args...).exits(0, "200 slots")
				x.Settle()
				x.RequireIntact(data...)
				equal(t, "a stays a primary", x.a.IsPrimary(), migration == "no")
				ctl(t, args...).exits(0, "Nothing to move")
				ctl(t, "check", x.Addr(), "--wait", "30s").exits(0)
			})
		}
	})
}

// These are the scenarios of redis-cli's own tests that involve clients.
func TestClientsFollowAMove(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{Replicas: 1, Config: testbed.Config{Lines: []string{"appendonly yes"}}})
		if x.a.Build.AtLeast(7, 0) {
			x.c.Do("CONFIG", "SET", "cluster-preferred-endpoint-type", "unknown-endpoint")
		}
		released := make(chan error, 1)
		go func() { released <- x.a.Try("BLPOP", testbed.Tag(5)+"queue", 0).Err() }()
		testbed.Until(t, "a client blocks", func() bool { return x.a.Number("blocked_clients") == 1 })
		app := x.Write(testbed.Workload{Slots: slotsOfA.Head(100)})
		scripted, pushes := testbed.Tag(7)+"scripted", 0
		watching(func(r request) {
			if r.moves() {
				_, err := x.Client(0, time.Minute).Eval("return redis.call('RPUSH', KEYS[1], 'x')", scripted)
				if err == nil {
					pushes++
				}
			}
		}).run(t, x.reshard(x.b, "0-99", "--engine", engine)...).exits(0)
		equal(t, "the blocked client is redirected", strings.HasPrefix((<-released).Error(), "MOVED 5"), true)
		app.Verify()
		equal(t, "pushes by a script", x.b.Do("LLEN", scripted), strconv.Itoa(pushes))

		replica := x.ReplicaOf(x.b)
		testbed.Until(t, "the replica has every key", func() bool { return replica.Do("DBSIZE") == x.b.Do("DBSIZE") })
		for _, s := range x.Servers {
			s.Kill()
		}
		for _, s := range x.Servers {
			s.Start()
		}
		x.Settle()
		app.Verify()
	})
}

func TestSavedPlan(t *testing.T) {
	t.Parallel()
	x, other := newTrio(t, withReplicas()), newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 2)
	file := filepath.Join(t.TempDir(), "plan.json")
	readOnly(t).run(t, x.reshard(x.b, "0-99", "--simulate", "--save-plan", file)...).exits(0)
	ctl(t, "apply", file, other.Addr(), "--yes").exits(4, "another cluster")

	ctl(t, x.reshard(x.c, "50")...).exits(0)
	ctl(t, "apply", file, "--yes").exits(4, "drifted", "slot 50")
	ctl(t, x.reshard(x.a, "50")...).exits(0)
	ctl(t, x.reshard(x.c, "150")...).exits(0)
	ctl(t, "apply", file, "--yes").exits(4, "drifted")
	ctl(t, x.reshard(x.a, "150")...).exits(0)

	killedAt(60, loseReply, request.moves).run(t, "apply", file, "--yes", "--engine", "classic")
	successor := x.ReplicaOf(x.b)
	x.FailOver(successor)
	x.Settle()
	ctl(t, "apply", file, "--yes").exits(0, "half-moved")
	equal(t, "the slots of the target's shard", successor.Slots().String(), "0-99,200-399")
	ctl(t, "apply", file).exits(0, "Nothing to move")
	x.RequireIntact(data...)
}

func TestVersion1PlanStillApplies(t *testing.T) {
	t.Parallel()
	// The fixture names these ids.
	ids := []string{strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)}
	c := testbed.Form(t, testbed.Shape{Primaries: 3, IDs: ids})
	data := c.Load(testbed.Strings{Prefix: "key:", Count: 2000, Size: 10})
	ctl(t, "apply", "../../model/plan/testdata/plan-v1.json", c.Addr(), "--yes").exits(0)
	equal(t, "the target's slots", c.Servers[1].Slots().String(), "0-9,100,5461-10932")
	c.RequireIntact(data)
}
