// Package e2e tests ctl's commands against real servers.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	gojq "github.com/itchyny/gojq/cli"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ctl/ctl/cmd"
	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/testbed"
)

// TestMain puts this binary on PATH as ctl, for the tests that need a process, and as the jq of the runbooks.
func TestMain(m *testing.M) {
	for _, name := range []string{"CTL_ADDR", "REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDISCLI_CLUSTER_YES", "VALKEYCLI_CLUSTER_YES"} {
		if filepath.Base(os.Args[0]) != "ctl" {
			_ = os.Unsetenv(name) // the developer's own cluster is none of the tests' business
		}
	}
	_ = os.Setenv("GORACE", raceOptions)
	testscript.Main(m, map[string]func(){
		"ctl": func() { os.Exit(cmd.Run(os.Args[1:], cmd.ProcessEnv())) },
		"jq":  func() { os.Exit(gojq.Run()) },
	})
}

// raceOptions spares each ctl process the second that the race detector sleeps at exit.
const raceOptions = "atexit_sleep_ms=0"

// outcome is how a run of ctl ended.
type outcome struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("ctl %s\nexit %d\n%s%s", strings.Join(o.args, " "), o.code, o.stdout, o.stderr)
}

// exits requires the exit code, and each phrase somewhere in the output.
func (o outcome) exits(code int, phrases ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("want exit %d from %s", code, o)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout+o.stderr, phrase) {
			o.t.Fatalf("want %q from %s", phrase, o)
		}
	}
	return o
}

// document is the fields of --json that tests read.
type document struct {
	Error, Advice, Status string
	Findings              health.Findings
	Skipped               []string
	Done, Open, Left      slot.Set
	Rescued               []struct{ File string }
	Moves                 []struct {
		Slots       slot.Set
		Engine      string
		Reason      string `json:"engine_reason"`
		Keys, Bytes int64
	}
}

func (o outcome) json() (doc document) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &doc); err != nil {
		o.t.Fatalf("%v in %s", err, o)
	}
	return doc
}

// ctl runs a command in this process.
func ctl(t *testing.T, args ...string) outcome {
	t.Helper()
	return newWire(nil).run(t, args...)
}

// process is ctl running on its own.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func newProcess(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), "ctl", args...), t: t}
	p.Stdout, p.Stderr, p.Dir = &p.stdout, &p.stderr, t.TempDir()
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	must(p.t, p.Start())
	return p
}

func (p *process) signal(s syscall.Signal) {
	p.t.Helper()
	must(p.t, p.Process.Signal(s))
}

func (p *process) wait() outcome {
	_ = p.Wait() // the exit code tells
	return outcome{p.t, p.Args[1:], p.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// shell runs a script with ctl on PATH, as an operator would paste it.
func shell(t *testing.T, dir, script string, env ...string) outcome {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script), t: t}
	p.Stdout, p.Stderr, p.Dir, p.Env = &p.stdout, &p.stderr, dir, append(os.Environ(), env...)
	return p.start().wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// parallel runs a subtest beside the others.
func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// eachEngine runs a test with every engine that the server has.
func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Helper()
	parallel(t, "classic", func(t *testing.T) { test(t, "classic") })
	if testbed.DefaultBuild(t).HasAtomic() {
		parallel(t, "atomic", func(t *testing.T) { test(t, "atomic") })
	}
}

// bench is the usual small cluster: a and b have a few slots each and c the rest, so that tests
// can keep their keys to a and b, and counting keys by slot is quick.
type bench struct {
	*testbed.Cluster
	t       *testing.T
	a, b, c *testbed.Server
}

// The slots of a and b.
var slotsOfA, slotsOfB = slot.Span(0, 199), slot.Span(200, 399)

// quickFailover is a node timeout that keeps tests short, and that a busy machine still meets.
const quickFailover = 3 * time.Second

func newBench(t *testing.T, shape testbed.Shape) bench {
	t.Helper()
	if shape.Slots == nil {
		shape.Slots = []slot.Set{slotsOfA, slotsOfB, slot.Span(400, slot.Count-1)}
	}
	c := testbed.Form(t, shape)
	return bench{c, t, c.Servers[0], c.Servers[1], c.Servers[2]}
}

func withReplicas() testbed.Shape {
	return testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}, Replicas: 1}
}

// reshard is the command that moves slots to a server, by way of c.
func (x bench) reshard(to *testbed.Server, slots string, flags ...string) []string {
	return append([]string{"reshard", x.c.Addr(), "--to", to.ID(), "--range", slots, "--yes", "--rescue-dir", x.t.TempDir()}, flags...)
}

func (x bench) fix(flags ...string) []string {
	return append([]string{"fix", x.Addr(), "--yes", "--rescue-dir", x.t.TempDir()}, flags...)
}

// open marks a slot as moving, as another tool would.
func open(from, to *testbed.Server, s slot.Slot) {
	to.Do("CLUSTER", "SETSLOT", int(s), "IMPORTING", from.ID())
	from.Do("CLUSTER", "SETSLOT", int(s), "MIGRATING", to.ID())
}

// send moves some of a slot's keys by hand.
func send(from, to *testbed.Server, s slot.Slot, count int, options ...any) {
	keys, _ := from.Try("CLUSTER", "GETKEYSINSLOT", int(s), count).Slice()
	from.Do(slices.Concat([]any{"MIGRATE", to.Host, to.Port, "", 0, 5000}, options, []any{"KEYS"}, keys)...)
}

func stabilise(s slot.Slot, servers ...*testbed.Server) {
	for _, server := range servers {
		server.Do("CLUSTER", "SETSLOT", int(s), "STABLE")
	}
}

// strand leaves some of a slot's keys on a node that does not own it.
func strand(owner, holder *testbed.Server, s slot.Slot, count int, options ...any) {
	open(owner, holder, s)
	send(owner, holder, s, count, options...)
	stabilise(s, owner, holder)
}

// crash kills a primary whose replica has all its writes.
func (x bench) crash(primary *testbed.Server) (replica *testbed.Server) {
	replica = x.ReplicaOf(primary)
	x.Quiesce(primary, replica)
	primary.Kill()
	return replica
}

// restartSlowly restarts a primary with its data, which takes about that long to load.
func (x bench) restartSlowly(s *testbed.Server, loading time.Duration) {
	// A loading server answers clients after each 2 MB.
	const ballast = 300
	x.Load(testbed.Strings{Prefix: testbed.Tag(s.Slots().Ranges()[0].Last), Count: ballast, Size: 100_000})
	s.Do("SAVE")
	s.Lines = []string{fmt.Sprint("key-load-delay ", loading.Microseconds()/s.Try("DBSIZE").Val().(int64))}
	s.Kill()
	s.Launch()
}
