package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// flaw is a reason why one node cannot store what the others hold.
type flaw struct {
	name                 string
	phrase, importPhrase string // of the refusal; the second if an import's differs
	primaryOnly          bool
	sound                func(*testing.T) []string         // the configuration of the other nodes
	lines                []string                          // that of the flawed one
	start                func(*testing.T, *testbed.Server) // or what is done to it as it runs
	// put writes a key that the flawed node cannot take, and returns a check that it is still there.
	put   func(t *testing.T, s *testbed.Server, key string) (check func())
	flags []string // of a move
}

func eachFlaw(t *testing.T, test func(*testing.T, flaw, testbed.Config)) {
	t.Helper()
	flaws := []flaw{
		{name: "NOREPLICAS", phrase: "min-replicas-to-write", start: wantReplicas, primaryOnly: true},
		{name: "MISCONF", phrase: "cannot save", start: breakSaving},
		{name: "no module", phrase: "beads", put: putBead, sound: func(t *testing.T) []string { return []string{loadBeads(t)} }},
		{
			name: "renamed commands", phrase: "RESTORE-ASKING", importPhrase: "RESTORE", flags: []string{"--engine", "classic"},
			lines: []string{`rename-command RESTORE-ASKING ""`, `rename-command RESTORE ""`},
		},
	}
	if hasClusterDatabases := testbed.DefaultBuild(t).AtLeast(9, 0); hasClusterDatabases {
		flaws = append(flaws, flaw{name: "one keyspace", phrase: "database", put: putInDatabase, sound: func(*testing.T) []string { return []string{"cluster-databases 4"} }})
	}
	for _, f := range flaws {
		parallel(t, f.name, func(t *testing.T) {
			config := testbed.Config{NodeTimeout: quickFailover}
			if f.sound != nil {
				config.Lines = f.sound(t)
			}
			if f.put == nil {
				f.put = func(*testing.T, *testbed.Server, string) func() { return func() {} }
			}
			test(t, f, config)
		})
	}
}

func putBead(t *testing.T, s *testbed.Server, key string) func() {
	s.Do("BEADS.SET", key)
	return func() { equal(t, "the type of the module's key", s.Do("TYPE", key), "bead-type") }
}

func putInDatabase(t *testing.T, s *testbed.Server, key string) func() {
	client := s.NewClient(3, time.Minute)
	must(t, client.Set(t.Context(), key, "kept", 0).Err())
	return func() { equal(t, "the key in database 3", client.Get(t.Context(), key).Val(), "kept") }
}

func TestShardThatCannotStoreTheKeysIsRefused(t *testing.T) {
	t.Parallel()
	eachFlaw(t, func(t *testing.T, f flaw, config testbed.Config) {
		parallel(t, "target", func(t *testing.T) { testFlawedShard(t, f, testbed.Shape{Config: config}) })
		if !f.primaryOnly {
			parallel(t, "replica", func(t *testing.T) { testFlawedShard(t, f, testbed.Shape{Config: config, Replicas: 1}) })
		}
	})
}

func testFlawedShard(t *testing.T, f flaw, shape testbed.Shape) {
	x := newTrio(t, shape)
	flawed := cmp.Or(x.ReplicaOf(x.b), x.b)
	if f.start != nil {
		f.start(t, flawed)
	} else {
		restartWith(t, flawed, f.lines...)
		x.Settle()
	}
	data := x.Fill(slotsOfA.Head(5), 10)
	source, imported := standalone(t, shape.Config, 10)
	checkOwner, checkSource := f.put(t, x.a, testbed.Tag(1)), f.put(t, source, testbed.Tag(200))

	x.refuses(f.phrase, x.reshard(x.b, "0-4", f.flags...)...)
	x.refuses(cmp.Or(f.importPhrase, f.phrase), x.importFrom(source, "--move")...)
	equal(t, "the flawed node runs", flawed.Running(), true)
	equal(t, "the keys left to import", source.Do("EXISTS", imported.Key(0), imported.Key(9)), "2")
	checkOwner()
	checkSource()
	x.RequireIntact(data...)
}

// spread is slots all over, so that any rebalance moves some.
var spread = slot.All().Filter(func(s slot.Slot) bool { return s%128 == 0 })

func (x trio) addAndRebalance(newcomer *testbed.Server, flags ...string) []string {
	return append([]string{"add-node", newcomer.Addr(), x.c.Addr(), "--rebalance", "--rescue-dir", x.t.TempDir()}, flags...)
}

func TestNewNodeThatCannotStoreTheKeysDoesNotJoin(t *testing.T) {
	t.Parallel()
	eachFlaw(t, func(t *testing.T, f flaw, config testbed.Config) {
		x := newTrio(t, testbed.Shape{Config: config, Slots: nearlyEven(0)})
		data := x.Fill(spread, 3)
		var checks []func()
		for _, s := range x.Servers {
			owned := s.Slots().Ranges()[0]
			checks = append(checks, f.put(t, s, testbed.Tag(owned.First)), f.put(t, s, testbed.Tag(owned.Last)))
		}
		newcomer := testbed.Start(t, testbed.Config{NodeTimeout: quickFailover, Lines: f.lines})
		if f.start != nil {
			f.start(t, newcomer)
		}
		x.refuses(f.phrase, append(x.addAndRebalance(newcomer, f.flags...), "--yes")...)
		equal(t, "the members that the new node knows", len(newcomer.View().Members), 1)
		for _, check := range checks {
			check()
		}
		x.RequireIntact(data...)
	})
}

func TestOlderServerThatCannotReadTheKeysIsRefused(t *testing.T) {
	t.Parallel()
	older, newer := testbed.OtherBuild(t), testbed.DefaultBuild(t)
	if older.AtLeast(newer.Major, newer.Minor) {
		older, newer = newer, older
	}
	// A machine with one version can only show that nothing is refused without cause.
	try := func(x trio, args ...string) {
		x.t.Helper()
		if older.String() == newer.String() {
			ctl(x.t, args...).exits(0)
		} else {
			x.refuses("cannot read", args...)
		}
	}
	for name, replicas := range map[string]int{"target": 0, "replica": 1} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Replicas: replicas, Builds: []testbed.Build{newer, older, newer, newer, newer, newer}[:3+3*replicas]})
			target := cmp.Or(x.ReplicaOf(x.b), x.b)
			if target != x.b { // as in an upgrade: the old primary follows without a full sync, which it could not read
				x.FailOver(target)
				x.Settle()
			}
			data := x.Fill(slotsOfA.Head(5), 10)
			source, _ := standalone(t, testbed.Config{Build: newer}, 10)
			try(x, x.reshard(target, "0-4")...)
			try(x, x.importFrom(source)...)
			x.RequireIntact(data...)
		})
	}
	parallel(t, "new node", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{Config: testbed.Config{Build: newer}, Slots: nearlyEven(0)})
		data := x.Fill(spread, 3)
		newcomer := testbed.Start(t, testbed.Config{Build: older})
		if try(x, x.addAndRebalance(newcomer, "--yes")...); len(newcomer.View().Members) > 1 {
			x.Servers = append(x.Servers, newcomer)
		}
		x.RequireIntact(data...)
	})
}

// MIGRATE is a write, so such a source could open slots and never empty them.
func TestClassicSourceThatRefusesWritesIsRefused(t *testing.T) {
	t.Parallel()
	for _, refusal := range writeRefusals {
		parallel(t, refusal.name, func(t *testing.T) {
			x := newTrio(t, withoutReplicas())
			data := x.Fill(slotsOfA.Head(5), 10)
			refusal.start(t, x.a)
			x.refuses(refusal.phrase, x.reshard(x.b, "0-4", "--engine", "classic")...)
			x.RequireIntact(data...)
		})
	}
}

// An atomic job sends keys as commands, and Redis only logs those that the target does not know.
func TestAtomicEngineNeedsItsCommandsOnTheTarget(t *testing.T) {
	t.Parallel()
	commands := []string{"HMSET"}
	if !testbed.DefaultBuild(t).IsValkey {
		commands = append(commands, "RESTORE")
	}
	for _, command := range commands {
		parallel(t, command, func(t *testing.T) {
			x := newTrio(t, withoutReplicas())
			restartWith(t, x.b, fmt.Sprintf(`rename-command %s ""`, command))
			x.Settle()
			fields := map[string]int{} // Redis restores a small hash, and rebuilds a large one
			for _, s := range []slot.Slot{1, 2} {
				fields[testbed.Tag(s)+"small"], fields[testbed.Tag(s)+"large"] = 2, 2000
			}
			for key, count := range fields {
				write := []any{"HSET", key}
				for i := range count {
					write = append(write, i, i)
				}
				x.a.Do(write...)
			}
			x.refuses("atomic", x.reshard(x.b, "1", "--engine", "atomic")...)
			doc := ctl(t, x.reshard(x.b, "2", "--json")...).exits(0).json()
			for key, count := range fields {
				equal(t, "the fields of "+key, x.OwnerOf(slot.ForKey(key)).Do("HLEN", key), fmt.Sprint(count))
			}
			equal(t, "the engine", doc.Moves[0].Engine, "classic")
			equal(t, "the owner", x.OwnerOf(2), x.b)
		})
	}
}

func TestTargetNeedsTheUsersOfTheSourcesClients(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(5), 10)
	addUser := func(s *testbed.Server, name string) { s.Do("ACL", "SETUSER", name, "on", ">pw", "~*", "+@all") }
	addUser(x.a, "webshop")
	addUser(x.a, "unused")
	must(t, x.a.NewClient(0, time.Minute).Do(t.Context(), "AUTH", "webshop", "pw").Err())
	equal(t, "the user is connected", strings.Contains(x.a.Do("CLIENT", "LIST"), "user=webshop"), true)
	x.refuses("webshop", x.reshard(x.b, "0-4")...)

	addUser(x.b, "webshop")
	ctl(t, x.reshard(x.b, "0-4")...).exits(0)
	x.RequireIntact(data...)
}

func TestTargetThatStartsToRefuseWritesLosesNothingInSilence(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withoutReplicas())
		data, move, underWay := x.slowMove(engine)
		o := once(1, underWay, func() {
			wantReplicas(t, x.b)
			later(t, 5*time.Second, func() { x.b.Try("CONFIG", "SET", "min-replicas-to-write", 0) }) // after the job
		}).run(t, move...)
		x.requireAccounted(o, data)
	})
}

func TestPlanSaysWhatTheTargetLacks(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	replica := x.ReplicaOf(x.b)
	ctl(t, "del-node", x.c.Addr(), replica.ID(), "--yes").exits(0)
	replica.Kill()
	data := x.Fill(slot.Of(1), 10)
	setMaxmemory(x.c, 256<<20)
	setMaxmemory(x.ReplicaOf(x.c), 256<<20)
	for _, phrase := range []string{"has no replica", "no maxmemory"} {
		noted := func(to *testbed.Server) bool {
			notes := ctl(t, x.reshard(to, "1", "--simulate", "--json")...).exits(0).json().Notes
			return slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, phrase) })
		}
		ctl(t, x.reshard(x.b, "1", "--simulate")...).exits(0, phrase)
		equal(t, phrase+", of a target that lacks both", noted(x.b), true)
		equal(t, phrase+", of a target that has both", noted(x.c), false)
	}
	ctl(t, x.reshard(x.b, "1")...).exits(0, "has no replica", "no maxmemory")
	x.RequireIntact(data...)
}
