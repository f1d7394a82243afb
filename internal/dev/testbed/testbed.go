// Package testbed runs real servers on loopback for the tests, the demo and the benchmark. It
// forms and reads clusters with its own code, so that ctl is never the judge of its own work.
package testbed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// T is the part of testing.T that a bed needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Build is an installed server.
type Build struct {
	Path         string
	IsValkey     bool
	Major, Minor int
}

// ServerVariable names the server to use, instead of the one on PATH.
const ServerVariable = "CTL_TEST_SERVER"

// skipIfShort keeps go test -short away from servers. Every test that needs one first asks for a Build.
func skipIfShort(t T) {
	t.Helper()
	if test, isTest := t.(testing.TB); isTest && testing.Short() {
		test.Skip("needs a server, which -short rules out")
	}
}

// DefaultBuild fails if there is no server: only -short skips a test that needs one.
func DefaultBuild(t T) Build {
	t.Helper()
	skipIfShort(t)
	for _, name := range []string{os.Getenv(ServerVariable), "redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return BuildAt(t, path)
		} else if name != "" && name == os.Getenv(ServerVariable) {
			t.Fatalf("%s: %v", ServerVariable, err)
		}
	}
	t.Fatalf("no redis-server or valkey-server on PATH; make installs one")
	return Build{}
}

// OtherServerVariable names a server of another version, for clusters that are partly upgraded.
const OtherServerVariable = "CTL_TEST_OTHER_SERVER"

// OtherBuild may be older or newer than DefaultBuild, or the same on a machine that has only one.
// It fails if none is named.
func OtherBuild(t T) Build {
	t.Helper()
	skipIfShort(t)
	path, err := exec.LookPath(os.Getenv(OtherServerVariable))
	if err != nil {
		t.Fatalf("%s must name a second server, as make has it do: %v", OtherServerVariable, err)
	}
	return BuildAt(t, path)
}

// OlderAndNewer is DefaultBuild and OtherBuild, in order of version.
func OlderAndNewer(t T) (older, newer Build) {
	t.Helper()
	tested, other := DefaultBuild(t), OtherBuild(t)
	if tested.AtLeast(other.Major, other.Minor) {
		return other, tested
	}
	return tested, other
}

// BuildAt asks a server binary for its version.
func BuildAt(t T, path string) Build {
	t.Helper()
	out, err := exec.CommandContext(context.Background(), path, "--version").Output()
	match := regexp.MustCompile(`v=(\d+)\.(\d+)`).FindSubmatch(out)
	if err != nil || match == nil {
		t.Fatalf("%s --version: %q, %v", path, out, err)
	}
	b := Build{Path: path, IsValkey: bytes.HasPrefix(out, []byte("Valkey"))}
	b.Major, _ = strconv.Atoi(string(match[1]))
	b.Minor, _ = strconv.Atoi(string(match[2]))
	return b
}

func (b Build) String() string {
	name := "Redis"
	if b.IsValkey {
		name = "Valkey"
	}
	return fmt.Sprintf("%s %d.%d", name, b.Major, b.Minor)
}

// CLI is the command-line client that came with the server.
func (b Build) CLI() string {
	return filepath.Join(filepath.Dir(b.Path), strings.Replace(filepath.Base(b.Path), "-server", "-cli", 1))
}

// AtLeast compares versions. Valkey continues Redis's numbers from 7.2.
func (b Build) AtLeast(major, minor int) bool { return cmp.Or(b.Major-major, b.Minor-minor) >= 0 }

// HasAtomic reports whether the server can migrate slots by itself.
func (b Build) HasAtomic() bool { return b.AtLeast(9, 0) || (!b.IsValkey && b.AtLeast(8, 4)) }

// Eventually waits for pending to return nil, and fails with its last error after a minute.
func Eventually(t T, pending func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(min(time.Since(start)/8+time.Millisecond, 100*time.Millisecond)) {
		err := pending()
		if err == nil {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// Until is Eventually for a plain condition.
func Until(t T, what string, holds func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if holds() {
			return nil
		}
		return errors.New(what)
	})
}

// Scope is a T for programs.
type Scope struct{ cleanups []func() }

type fatal struct{ error }

// Within runs f, cleans up after it, and returns what it gave to Fatalf.
func Within(f func(*Scope)) (err error) {
	s := &Scope{}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		if r := recover(); r != nil {
			failure, ok := r.(fatal)
			if !ok {
				panic(r)
			}
			err = failure.error
		}
	}()
	f(s)
	return nil
}

// Helper is for testing.T.
func (*Scope) Helper() {}

// Fatalf ends the scope.
func (*Scope) Fatalf(format string, args ...any) { panic(fatal{fmt.Errorf(format, args...)}) }

// Cleanup runs f when the scope ends.
func (s *Scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

// TempDir is removed when the scope ends.
func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "ctl-")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
