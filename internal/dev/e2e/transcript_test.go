package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ctl/ctl/internal/dev/testbed"
)

var update = flag.Bool("update", false, "rewrite the expected output in transcripts")

// TestTranscripts runs testdata/*.txtar. Besides testscript's own commands they have:
//
//	exits CODE PROGRAM ARG...  run a program, which must end with that exit code
//	servers N                  start N servers, as $A0... with ids $ID0...
//	write                      load keys, and keep a client writing
//	verify N                   stop the servers past the first N, and read everything back
func TestTranscripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", raceOptions)
			env.Values[stageKey{}] = &stage{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "servers": onStage((*stage).servers), "write": onStage((*stage).write), "verify": onStage((*stage).verify),
		},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

type stageKey struct{}

// stage is a transcript's servers, and their testbed.T.
type stage struct {
	*testscript.TestScript
	cluster *testbed.Cluster
	writer  *testbed.Application
	data    testbed.Strings
}

func onStage(command func(*stage, int)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		s := ts.Value(stageKey{}).(*stage)
		s.TestScript = ts
		n, _ := strconv.Atoi(strings.Join(args, ""))
		command(s, n)
	}
}

func (*stage) Helper() {}

func (s *stage) Cleanup(f func()) { s.Defer(f) }

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp(s.MkAbs("."), "server")
	s.Check(err)
	return dir
}

func (s *stage) servers(count int) {
	s.cluster = testbed.StartAll(s, testbed.Config{NodeTimeout: 2 * quickFailover}, count)
	for i, server := range s.cluster.Servers {
		s.Setenv(fmt.Sprint("A", i), server.Addr())
		s.Setenv(fmt.Sprint("ID", i), server.ID())
	}
}

func (s *stage) write(int) {
	s.data = s.cluster.Load(testbed.Strings{Prefix: "key:", Count: 3000, Size: 20})
	s.writer = s.cluster.Write(testbed.Workload{})
}

func (s *stage) verify(members int) {
	for _, server := range s.cluster.Servers[members:] {
		server.Kill()
	}
	s.writer.Verify()
	s.cluster.RequireIntact(s.data)
}
