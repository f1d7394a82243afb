package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"
)

// wire is a connection that builds no value for a command or a reply, which a client library
// would spend most of its time on. After an error it reads nothing more, and err holds the error.
type wire struct {
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
	err  error
}

func dial(addr string) (*wire, error) {
	conn, err := (&net.Dialer{Timeout: time.Minute}).DialContext(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	const buffer = 256 << 10
	return &wire{conn: conn, in: bufio.NewReaderSize(conn, buffer), out: bufio.NewWriterSize(conn, buffer)}, conn.SetDeadline(time.Now().Add(longestRun))
}

func (w *wire) close() { _ = w.conn.Close() }

func (w *wire) send(args ...string) { w.sendWith(listing{}, args...) }

// sendWith ends a command with a listing's names. A failed write shows at the next read.
func (w *wire) sendWith(names listing, args ...string) {
	header := func(b []byte, kind byte, n int) []byte {
		return append(strconv.AppendInt(append(b, kind), int64(n), 10), "\r\n"...)
	}
	b := header(w.out.AvailableBuffer(), '*', len(args)+names.count)
	for _, arg := range args {
		b = append(append(header(b, '$', len(arg)), arg...), "\r\n"...)
	}
	_, _ = w.out.Write(append(b, names.encoded...))
}

// line sends what is waiting, and reads a line, which is valid until the next read.
func (w *wire) line() (line []byte) {
	if w.err == nil {
		w.err = w.out.Flush()
	}
	if w.err == nil {
		line, w.err = w.in.ReadSlice('\n')
	}
	if w.err == nil && line[0] == '-' {
		w.err = fmt.Errorf("%s: %s", w.conn.RemoteAddr(), bytes.TrimSpace(line))
	}
	return line
}

// acknowledge reads replies of one line each.
func (w *wire) acknowledge(count int) error {
	for range count {
		w.line()
	}
	return w.err
}

// listing is key names as the server sent them.
type listing struct {
	count   int
	encoded []byte
}

// listing relies on names without line breaks, as all of the benchmark's are.
func (w *wire) listing() (l listing) {
	if header := w.line(); w.err == nil {
		l.count, w.err = strconv.Atoi(string(bytes.TrimSpace(header[1:])))
	}
	l.encoded = make([]byte, 0, 24*l.count)
	for range 2 * l.count {
		l.encoded = append(l.encoded, w.line()...)
	}
	return l
}
