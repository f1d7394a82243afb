// Package ui is all that ctl prints and asks. Every line is escaped on its way out, so callers
// can pass text from users and servers as it is. Printing never waits for the reader.
package ui

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mitchellh/go-wordwrap"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Streams is the process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// UI prints results to standard output, and the rest to standard error.
type UI struct {
	streams  Streams
	stdout   output
	out, err output // out is stdout, unless that is kept for JSON
	side     output // for progress, notes and questions: err, but stdout in redis-cli's spelling
	answers  *bufio.Reader

	mu        sync.Mutex
	status    status
	document  document
	redisCLI  atomic.Bool
	quiet     atomic.Bool
	entry     topology.Addr
	suggester atomic.Pointer[Suggester]
	secrets   atomic.Pointer[text.Secrets]
}

// New starts a UI, which Close ends.
func New(streams Streams, getenv func(string) string) *UI {
	u := &UI{
		streams: streams, stdout: newOutput(streams.Out, getenv), err: newOutput(streams.Err, getenv),
		answers: bufio.NewReader(streams.In),
	}
	if samePlace(streams.Out, streams.Err) || (u.stdout.width > 0 && u.err.width > 0) {
		u.err.queue = u.stdout.queue
	}
	u.out, u.side = u.stdout, u.err
	u.secrets.Store(&text.Secrets{})
	u.status.stop = make(chan struct{})
	go u.keepStatus()
	return u
}

// color is an SGR parameter.
type color string

const (
	plain  color = ""
	red    color = "31"
	green  color = "32"
	yellow color = "33"
)

func (o output) paint(c color, s string) string {
	if !o.color || c == plain || s == "" {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

func (u *UI) write(o *output, s string) { u.send(o, essential, s) }

func (u *UI) send(o *output, k kind, s string) {
	s = u.Scrub(s)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.eraseStatus()
	o.send(k, s)
}

// paragraph writes a label and a message, which wraps on a terminal.
func (u *UI) paragraph(o *output, c color, label, message string) {
	u.write(o, u.layOut(o, c, label, message))
}

func (u *UI) layOut(o *output, c color, label, message string) string {
	u.mu.Lock()
	style := *o
	u.mu.Unlock()
	indent := strings.Repeat(" ", min(len(label), 2))
	line := label + text.Escape(u.Scrub(message))
	if style.width > 0 {
		line = strings.ReplaceAll(wordwrap.WrapString(line, uint(max(style.width-len(indent), 20))), "\n", "\n"+indent)
	}
	if rest, ok := strings.CutPrefix(line, label); ok {
		line = style.paint(c, label) + rest
	}
	return line + "\n"
}

// Say prints a sentence of the result.
func (u *UI) Say(format string, args ...any) {
	u.paragraph(&u.out, plain, "", fmt.Sprintf(format, args...))
}

// Done ends the result of a change.
func (u *UI) Done(format string, args ...any) {
	u.Idle()
	u.paragraph(&u.out, green, "Done: ", fmt.Sprintf(format, args...))
}

// Line prints a line of the result that must not wrap.
func (u *UI) Line(format string, args ...any) {
	u.write(&u.out, text.Escape(fmt.Sprintf(format, args...))+"\n")
}

// Notice tells the operator something on the side.
func (u *UI) Notice(n event.Notice) {
	if !u.quiet.Load() || !slices.Contains(routineNotices, n.Kind) {
		u.aside(n.Text)
	}
}

// routineNotices tell how a run is going. The others tell of a risk, which even a quiet run must show.
var routineNotices = []event.Kind{event.EngineChanged, event.JobAdopted, event.MovingBack, event.RollStep, event.EntryUnused, event.CopyRepeated}

// BeQuiet leaves out progress and routine notes from now on.
func (u *UI) BeQuiet() { u.quiet.Store(true) }

// Interrupted lets the next line overwrite the ^C that a terminal has echoed.
func (u *UI) Interrupted() {
	if u.err.width > 0 {
		u.send(&u.err, note, "\r")
	}
}

func (u *UI) aside(message string) {
	u.send(&u.side, note, u.layOut(&u.side, yellow, "note: ", message))
}
