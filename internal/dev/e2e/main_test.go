// Package e2e tests ctl's commands against real servers.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	gojq "github.com/itchyny/gojq/cli"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ctl/ctl/cmd"
	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
)

// TestMain puts this binary on PATH as ctl, for the tests that need a process, and as the jq of the runbooks.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "ctl" {
		isolateChildren()
		debug.SetGCPercent(300) // as the program does
	}
	testscript.Main(m, map[string]func(){
		"ctl": func() { os.Exit(cmd.Run(os.Args[1:], cmd.ProcessEnv())) },
		"jq":  func() { os.Exit(gojq.Run()) },
	})
}

// isolateChildren keeps the way that the tests were started from reaching the ctl processes.
func isolateChildren() {
	for _, name := range []string{"CTL_ADDR", "CTL_CONTEXT", "REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDISCLI_CLUSTER_YES", "VALKEYCLI_CLUSTER_YES"} {
		_ = os.Unsetenv(name)
	}
	if signal.Ignored(syscall.SIGHUP) { // under nohup; a caught signal is not inherited
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	_ = os.Setenv("GORACE", raceOptions)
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

// failsOnlyForADeadPrimary requires fix to end with one error: a primary that has been replaced is still down.
func (o outcome) failsOnlyForADeadPrimary() outcome {
	o.t.Helper()
	return o.exits(1, "error: 1 error that fix cannot repair", "it owns no slots, as after a failover")
}

// document is the fields of --json that tests read.
type document struct {
	Error, Advice, Status string
	Findings              health.Findings
	advice                map[health.Code]string
	Skipped, Notes        []string
	Done, Open, Left      slot.Set
	Unaccounted           slot.Set
	KeysMoved             int64 `json:"keys_moved"`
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
	var raw struct {
		Findings []struct {
			Code   health.Code
			Advice string
		}
	}
	must(o.t, json.Unmarshal([]byte(o.stdout), &raw))
	doc.advice = map[health.Code]string{}
	for _, f := range slices.Backward(raw.Findings) {
		doc.advice[f.Code] = f.Advice
	}
	return doc
}

// adviceFor is the advice of the first finding with that code.
func (d document) adviceFor(code health.Code) string { return d.advice[code] }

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
