package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func withoutReplicas() testbed.Shape {
	return testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}}
}

// nearlyEven gives a that many slots of b's even share, so that a rebalance has little to do.
func nearlyEven(extra slot.Slot) []slot.Set {
	return []slot.Set{slot.Span(0, 5461+extra), slot.Span(5462+extra, 10922), slot.Span(10923, slot.Count-1)}
}

// holdings is what a refused command must leave alone: members, roles, slots, marks and keys.
func (x trio) holdings() string {
	var lines []string
	for _, s := range x.Running() {
		view := s.View()
		lines = append(lines, fmt.Sprintf("%s: %s, one of %d, slots %q, open %q, %s keys",
			s.Addr(), s.Info("role"), len(view.Members), view.Me().Slots.Brief(), view.Me().Marked().Brief(), s.Do("DBSIZE")))
	}
	return "\n" + strings.Join(lines, "\n")
}

// refuses wants exit 4 with the phrase, in either case, and no change, with and without --simulate.
// The test goes on after a failure, so that one cluster can serve several commands.
func (x trio) refuses(phrase string, args ...string) {
	x.t.Helper()
	x.awaitReplication()
	before := x.holdings()
	for _, flags := range [][]string{{"--simulate"}, nil} {
		o := ctl(x.t, slices.Concat(args, flags)...)
		if o.code != 4 || !strings.Contains(strings.ToLower(o.stdout+o.stderr), strings.ToLower(phrase)) {
			x.t.Errorf("want exit 4 and %q from %s", phrase, o)
		}
	}
	if after := x.holdings(); after != before {
		x.t.Errorf("ctl %s changed the cluster from %s\nto %s", args[0], before, after)
	}
}

// awaitReplication waits until each linked replica has what its primary has written.
func (x trio) awaitReplication() {
	x.t.Helper()
	for _, s := range x.Primaries() {
		if replica := x.ReplicaOf(s); replica != nil && replica.Info("master_link_status") == "up" {
			written := s.Number("master_repl_offset")
			testbed.Until(x.t, "the replica has every write", func() bool { return replica.Number("slave_repl_offset") >= written })
		}
	}
}

// lost is the slots in which a client cannot read every key, once the cluster serves.
func (x trio) lost(data []testbed.Strings) (slots slot.Set) {
	x.t.Helper()
	for _, s := range x.Running() {
		testbed.Until(x.t, s.Addr()+" serves", func() bool { return s.Info("cluster_state") == "ok" })
	}
	for _, d := range data {
		if len(x.Readable(d)) < d.Count {
			slots = slots.Union(slot.Of(slot.ForKey(d.Key(0))))
		}
	}
	return slots
}

// requireAccounted wants, of a run with --json, exit 1 with the slots named if keys are lost, and
// otherwise exit 0.
func (x trio) requireAccounted(o outcome, data []testbed.Strings) (lost slot.Set) {
	x.t.Helper()
	deadImporter := x.b.Build.IsValkey && !x.b.Running() && slices.Contains(o.args, "classic")
	switch lost = x.lost(data); {
	case lost.Empty() && deadImporter:
		o.exits(1, saysDeadImporter)
	case lost.Empty():
		o.exits(0)
	case o.code != 1 || !lost.Minus(o.json().Unaccounted).Empty():
		x.t.Fatalf("keys are gone from %s: want exit 1 with those unaccounted from %s", lost.Phrase(), o)
	}
	return lost
}

// midway matches, once, a request that sends keys after b has taken some of a's slots.
func (x trio) midway() func(request) bool {
	matched := false
	return func(r request) bool {
		if matched || !r.moves() {
			return false
		}
		matched = x.b.Slots().Overlaps(slotsOfA)
		return matched
	}
}

// slowMove fills slots of a, and returns a command that takes seconds to move them to b, and a
// matcher for a moment when keys are on their way and ctl can still turn back.
func (x trio) slowMove(engine string) (data []testbed.Strings, args []string, underWay func(request) bool) {
	args = x.reshard(x.b, "0-19", "--engine", engine, "--json")
	if engine == "atomic" {
		return slowJobs(x, 8*time.Millisecond), args, whileJobRuns()
	}
	return x.Fill(slotsOfA.Head(20), 20), append(args, "--limit-keys", "200"), x.midway()
}

// alsoWatching shows look each request, before the wire decides on it.
func (w *wire) alsoWatching(look func(request)) *wire {
	decide := w.decide
	w.decide = func(r request) fate {
		look(r)
		return decide(r)
	}
	return w
}

// later acts after a delay, unless the test has ended.
func later(t *testing.T, delay time.Duration, act func()) {
	timer := time.AfterFunc(delay, act)
	t.Cleanup(func() { timer.Stop() })
}

// restartWith restarts a server without its keys, and with these lines of configuration.
func restartWith(t *testing.T, s *testbed.Server, lines ...string) {
	t.Helper()
	s.Kill()
	must(t, os.RemoveAll(filepath.Join(s.Dir, "dump.rdb"))) // a replica keeps one from its sync
	s.Lines = lines
	s.Start()
}

// wantReplicas makes a primary answer writes with NOREPLICAS.
func wantReplicas(_ *testing.T, s *testbed.Server) {
	s.Do("CONFIG", "SET", "min-replicas-to-write", 2)
}

// breakSaving makes a primary answer writes with MISCONF.
func breakSaving(t *testing.T, s *testbed.Server) {
	t.Helper()
	file := filepath.Join(s.Dir, "dump.rdb")
	must(t, os.RemoveAll(file))
	must(t, os.Mkdir(file, 0o700))
	s.Do("CONFIG", "SET", "save", "3600 1")
	testbed.Eventually(t, func() error { return s.Try("BGSAVE").Err() })
	testbed.Until(t, "the save fails", func() bool { return s.Info("rdb_last_bgsave_status") == "err" })
}

// writeRefusals is the ways in which a primary that looks healthy turns writes down.
var writeRefusals = []struct {
	name, phrase string
	start        func(*testing.T, *testbed.Server)
}{
	{"NOREPLICAS", "min-replicas-to-write", wantReplicas},
	{"MISCONF", "cannot save", breakSaving},
}

// dropOut breaks a replica's link until it is mended. The replica still answers, and can be elected.
func dropOut(t *testing.T, replica *testbed.Server) (mend func()) {
	t.Helper()
	replica.Do("CONFIG", "SET", "masterauth", "wrong")
	replica.Do("CLIENT", "KILL", "TYPE", "master")
	testbed.Until(t, "the link is down", func() bool { return replica.Info("master_link_status") == "down" })
	return func() { replica.Try("CONFIG", "SET", "masterauth", "") }
}

// replace kills a primary, whatever its replica has, and waits until every node follows the successor.
func (x trio) replace(primary, successor *testbed.Server) {
	x.t.Helper()
	primary.Kill()
	testbed.Until(x.t, "the replica is elected", successor.IsPrimary)
	for _, s := range x.Running() {
		testbed.Until(x.t, s.Addr()+" knows the successor", func() bool { return !s.View().Member(successor.View().Self).Slots.Empty() })
	}
}

// loadModule is the line of configuration that loads a module of testdata.
func loadModule(t *testing.T, name string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "module.so")
	if out, err := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-o", file, "testdata/"+name+".c").CombinedOutput(); err != nil {
		t.Fatalf("compiling the module: %v\n%s", err, out)
	}
	return fmt.Sprintf("loadmodule %q", file)
}

func loadBeads(t *testing.T) string {
	t.Helper()
	return loadModule(t, "beads")
}

// standalone starts a server to import from, with keys that all belong on b.
func standalone(t *testing.T, config testbed.Config, count int) (*testbed.Server, testbed.Strings) {
	t.Helper()
	config.Standalone = true
	source, d := testbed.Start(t, config), testbed.Strings{Prefix: testbed.Tag(200) + "imported", Count: count, Size: 16}
	commands := make([][]any, count)
	for i := range count {
		commands[i] = []any{"SET", d.Key(i), d.Value(i)}
	}
	source.Pipe(commands)
	return source, d
}

func (x trio) importFrom(source *testbed.Server, flags ...string) []string {
	return append([]string{"import", x.c.Addr(), "--from", source.Addr(), "--yes"}, flags...)
}
