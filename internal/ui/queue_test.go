package ui

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctl/ctl/internal/model/event"
)

// gate is an output that is blocked until it is opened.
type gate struct {
	open    chan struct{}
	err     error
	writes  atomic.Int64
	written strings.Builder
}

func newGate() *gate { return &gate{open: make(chan struct{})} }

func (g *gate) Write(p []byte) (int, error) {
	g.writes.Add(1)
	if <-g.open; g.err != nil {
		return 0, g.err
	}
	return g.written.Write(p)
}

func (g *gate) requireBlocked(t *testing.T) {
	t.Helper()
	if synctest.Wait(); g.writes.Load() != 1 {
		t.Fatalf("%d writes began, want the one that is blocked", g.writes.Load())
	}
}

func newUI(out, err io.Writer) *UI {
	return New(Streams{strings.NewReader("yes\n"), out, err}, func(string) string { return "" })
}

func TestABlockedReaderGetsEveryResultInOrderAndBoundedNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		both := newGate()
		u := newUI(both, both)
		u.Say("first")
		u.Progress(event.Progress{Keys: 1, TotalKeys: 2})
		time.Sleep(time.Minute)
		for range 3000 {
			u.Notice(event.Notice{Text: strings.Repeat("n", 1000)})
		}
		u.Say("last")
		both.requireBlocked(t)
		close(both.open)
		if err := u.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		got := both.written.String()
		if !strings.HasPrefix(got, "first\nnote: n") || !strings.HasSuffix(got, "n\nlast\nnote: left out 1,958 notes while this output was blocked\n") {
			t.Fatalf("got %.40q ... %q", got, got[len(got)-80:])
		}
	})
}

// blockedFile is a gate that passes for a file, such as a pipe whose reader has stopped.
type blockedFile struct {
	*gate
	syscall.Conn
}

// The caller reads such an output as soon as Close returns, however late the writing goroutine runs.
func TestCloseOutlastsAWriteToMemory(t *testing.T) {
	for _, isInterrupted := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			stderr := newGate()
			u := newUI(io.Discard, stderr)
			u.Progress(event.Progress{Keys: 1, TotalKeys: 2})
			time.Sleep(time.Minute)
			stderr.requireBlocked(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			if isInterrupted {
				interrupt()
			}
			var closed atomic.Bool
			go func() {
				_ = u.Close(ctx)
				closed.Store(true)
			}()
			time.Sleep(10 * time.Second)
			if closed.Load() {
				t.Errorf("interrupted %v: Close returned during a write", isInterrupted)
			}
			close(stderr.open)
			synctest.Wait()
			if !closed.Load() {
				t.Errorf("interrupted %v: Close still waits after the write", isInterrupted)
			}
		})
	}
}

func TestCloseLeavesAWriteToABlockedFileBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr := blockedFile{gate: newGate()}
		defer close(stderr.open)
		u := newUI(io.Discard, stderr)
		u.Progress(event.Progress{Keys: 1, TotalKeys: 2})
		time.Sleep(time.Minute)
		stderr.requireBlocked(t)
		start := time.Now() // on the bubble's clock
		if err := u.Close(t.Context()); err != nil || time.Since(start) > time.Second {
			t.Fatalf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestBlockedProgressHoldsBackNeitherTheResultNorTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		stderr := newGate()
		defer close(stderr.open)
		u := newUI(&out, stderr)
		u.Progress(event.Progress{Keys: 1, TotalKeys: 2})
		time.Sleep(time.Minute)
		stderr.requireBlocked(t)
		u.Say("result")
		if err := u.Close(t.Context()); err != nil || out.String() != "result\n" {
			t.Fatalf("got %q and %v", out.String(), err)
		}
	})
}

func TestAPromptWaitsForThePlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := newGate()
		var stderr strings.Builder
		u := newUI(out, &stderr)
		defer func() { _ = u.Close(t.Context()) }()
		u.Say("plan")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := u.Ask(ctx, "Go ahead?")
		out.requireBlocked(t)
		out.err = syscall.ENOSPC
		close(out.open)
		if !errors.Is(err, context.DeadlineExceeded) || stderr.Len() > 0 {
			t.Fatalf("while blocked: asked %q, and got %v", stderr.String(), err)
		}
		if _, err := u.Ask(t.Context(), "Go ahead?"); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("after a failed write: got %v", err)
		}
	})
}

func TestAClosedPipeFailsOnlyADocument(t *testing.T) {
	for _, isJSON := range []bool{false, true} {
		out := newGate()
		out.err = syscall.EPIPE
		close(out.open)
		u := newUI(out, io.Discard)
		if isJSON {
			u.UseJSON(false)
		}
		u.Say("result")
		if err := u.Close(t.Context()); (err != nil) != isJSON || out.writes.Load() != 1 {
			t.Errorf("JSON %v: got %v after %d writes", isJSON, err, out.writes.Load())
		}
	}
}
