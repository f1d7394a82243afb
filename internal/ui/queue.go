package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ctl/ctl/internal/model/text"
)

// kind says what becomes of text when its reader falls behind.
type kind int

const (
	// Results are always kept. They describe what the command already holds, so they cannot pile up.
	essential kind = iota
	// Notes can come for as long as a run lasts. Past mostNoteBytes they are only counted.
	note
	// Progress is dropped unless it can be written straight away.
	progress
)

const (
	mostNoteBytes        = 1 << 20
	longestWriteToMemory = time.Minute
)

// stream is where a queue writes.
type stream struct {
	io.Writer
	failed error // the first failure, except that any other replaces a closed pipe; under the queue's lock
}

// isFile is also true of a pipe, a terminal or a socket.
func (s *stream) isFile() bool {
	_, hasDescriptor := s.Writer.(syscall.Conn)
	return hasDescriptor
}

type entry struct {
	to   *stream
	kind kind
	text string
}

// queue writes to one file in order, from a goroutine of its own, so that a reader that has
// stopped holds up nobody else.
type queue struct {
	mu        sync.Mutex
	waiting   []entry // the first is being written
	noteBytes int
	dropped   int
	closed    bool
	shrunk    chan struct{} // closed when an entry has been written; nil if nobody waits
}

// add never blocks. It reports whether the entry was taken.
func (q *queue) add(e entry) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed, e.kind == progress && len(q.waiting) > 0:
		return false
	case e.kind == note && q.noteBytes >= mostNoteBytes:
		q.dropped++
		return false
	case e.kind == note:
		q.noteBytes += len(e.text)
	}
	if q.waiting = append(q.waiting, e); len(q.waiting) == 1 {
		go q.writeFrom(e)
	}
	return true
}

// writeFrom goes on after an error: a full disk or a closed terminal must not stop a move half-way.
func (q *queue) writeFrom(e entry) {
	for more := true; more; {
		_, err := io.WriteString(e.to.Writer, e.text)
		e, more = q.advance(err)
	}
}

func (q *queue) advance(err error) (next entry, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	written := q.waiting[0]
	q.waiting[0], q.waiting = entry{}, q.waiting[1:]
	if err != nil && (written.to.failed == nil || readerLeft(written.to.failed)) {
		written.to.failed = err
	}
	if written.kind == note {
		q.noteBytes -= len(written.text)
	}
	if q.noteBytes == 0 && q.dropped > 0 {
		q.waiting = append(q.waiting, entry{written.to, essential, fmt.Sprintf("note: left out %s while this output was blocked\n", text.Count(q.dropped, "note"))})
		q.dropped = 0
	}
	if q.shrunk != nil {
		close(q.shrunk)
		q.shrunk = nil
	}
	if len(q.waiting) == 0 {
		return entry{}, false
	}
	return q.waiting[0], true
}

// flush waits until nothing of the given kinds is left to write.
func (q *queue) flush(ctx context.Context, kinds ...kind) error {
	for {
		q.mu.Lock()
		if q.shrunk == nil {
			q.shrunk = make(chan struct{})
		}
		shrunk, pending := q.shrunk, slices.ContainsFunc(q.waiting, func(e entry) bool { return slices.Contains(kinds, e.kind) })
		q.mu.Unlock()
		if !pending {
			return nil
		}
		select {
		case <-shrunk:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (q *queue) failureOf(s *stream) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return s.failed
}

// close drops what is still waiting, and all that comes later.
//
// A write that has begun cannot be called off. One to a file is left behind: its reader may have
// stopped for good, and a file is safe to share. Any other writer, such as a buffer, is its
// owner's again once ctl returns, so close waits for that write, which only a busy machine delays.
func (q *queue) close() {
	q.mu.Lock()
	if len(q.waiting) > 1 {
		q.waiting = q.waiting[:1]
	}
	q.closed, q.dropped = true, 0
	mustWait := len(q.waiting) > 0 && !q.waiting[0].to.isFile()
	q.mu.Unlock()
	if !mustWait {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), longestWriteToMemory)
	defer cancel()
	_ = q.flush(ctx, essential, note, progress)
}

func readerLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }
