package ui

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"reflect"

	"golang.org/x/term"
)

// output is a stream and what it can show. The zero value drops everything.
type output struct {
	queue  *queue
	stream *stream
	width  int // 0 unless it is a terminal
	height int // likewise
	color  bool
}

func newOutput(w io.Writer, getenv func(string) string) output {
	o := output{queue: &queue{}, stream: &stream{Writer: w}}
	if fd, ok := terminal(w); ok && getenv("TERM") != "dumb" {
		o.width, o.height = sizeOf(fd)
		o.color = getenv("NO_COLOR") == ""
	}
	return o
}

const usualWidth, usualHeight = 80, 24

func sizeOf(fd int) (width, height int) {
	width, height, _ = term.GetSize(fd) // a terminal that will not say has the usual size
	return cmp.Or(max(width, 0), usualWidth), cmp.Or(max(height, 0), usualHeight)
}

func (o output) send(k kind, s string) bool {
	return o.queue != nil && o.queue.add(entry{o.stream, k, s})
}

func (o output) failure() error {
	if o.queue == nil {
		return nil
	}
	return o.queue.failureOf(o.stream)
}

func terminal[S any](stream S) (fd int, ok bool) {
	f, isFile := any(stream).(*os.File)
	if !isFile {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

// samePlace reports whether one reader gets what is written to both.
func samePlace(a, b io.Writer) bool {
	if f, isFile := b.(*os.File); isFile {
		info, err := f.Stat()
		return err == nil && isSameFile(a, info)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}

func isSameFile(w io.Writer, info fs.FileInfo) bool {
	f, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	own, err := f.Stat()
	return err == nil && os.SameFile(own, info)
}

// rawWriter takes text that is already laid out, such as help.
type rawWriter struct {
	ui *UI
	to *output
}

func (w rawWriter) Write(p []byte) (int, error) {
	w.ui.write(w.to, string(p))
	return len(p), nil // Close reports a failure
}

// Stdout is standard output, in order with all else that is printed. Nothing is escaped.
func (u *UI) Stdout() io.Writer { return rawWriter{u, &u.stdout} }

// Stderr is Stdout's twin.
func (u *UI) Stderr() io.Writer { return rawWriter{u, &u.err} }

// IsStdout reports whether a path is another name for standard output.
func (u *UI) IsStdout(path string) bool {
	info, err := os.Stat(path)
	return err == nil && isSameFile(u.streams.Out, info)
}
