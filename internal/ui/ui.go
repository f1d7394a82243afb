// Package ui is all that ctl prints and asks. Every line is escaped on its way out, so callers
// can pass text from users and servers as it is.
package ui

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"github.com/ctl/ctl/internal/text"
)

// Streams is the process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// UI prints results to standard output, and the rest to standard error.
type UI struct {
	streams  Streams
	out, err output
	answers  *bufio.Reader
	document map[string]json.RawMessage // nil without --json

	mu        sync.Mutex
	status    status
	addrWords atomic.Pointer[string]
}

// output is a stream and what it can show.
type output struct {
	io.Writer
	width int // 0 unless it is a terminal
	color bool
}

func newOutput(w io.Writer, getenv func(string) string) output {
	o := output{Writer: w}
	if fd, ok := terminal(w); ok && getenv("TERM") != "dumb" {
		const usual = 80
		width, _, _ := term.GetSize(fd)
		o.width, o.color = cmp.Or(width, usual), getenv("NO_COLOR") == ""
	}
	return o
}

func terminal[S any](stream S) (fd int, ok bool) {
	f, isFile := any(stream).(*os.File)
	if !isFile {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

// New starts a UI, which Close ends.
func New(streams Streams, getenv func(string) string) *UI {
	u := &UI{
		streams: streams, out: newOutput(streams.Out, getenv), err: newOutput(streams.Err, getenv),
		answers: bufio.NewReader(streams.In),
	}
	u.status.stop = make(chan struct{})
	go u.keepStatus()
	return u
}

// Close removes the progress line and prints the JSON document. The error is from printing that.
func (u *UI) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	close(u.status.stop)
	u.endStatus()
	u.out, u.err = output{Writer: io.Discard}, output{Writer: io.Discard}
	if u.document == nil {
		return nil
	}
	encoder := json.NewEncoder(u.streams.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(u.document)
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

// write ignores errors: a closed pipe or terminal must not stop a move half-way.
func (u *UI) write(o *output, s string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.eraseStatus()
	_, _ = io.WriteString(o, s)
}

// paragraph writes a label and a message, which wraps on a terminal.
func (u *UI) paragraph(o *output, c color, label, message string) {
	u.mu.Lock()
	style := *o
	u.mu.Unlock()
	indent := strings.Repeat(" ", min(len(label), 2))
	line := label + text.Escape(message)
	if style.width > 0 {
		line = strings.ReplaceAll(wordwrap.WrapString(line, uint(max(style.width-len(indent), 20))), "\n", "\n"+indent)
	}
	if rest, ok := strings.CutPrefix(line, label); ok {
		line = style.paint(c, label) + rest
	}
	u.write(o, line+"\n")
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
func (u *UI) Notice(message string) { u.paragraph(&u.err, yellow, "note: ", message) }
