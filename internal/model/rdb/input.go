package rdb

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const bufferSize = 256 << 10

var errCutShort = errors.New("the file is cut short")

// input is a buffered stream that sums what it reads, and can record it. Memory grows only with
// bytes that have arrived. The first error stays, and later reads give zeros.
type input struct {
	source io.Reader
	size   int64
	err    error

	buffer []byte
	next   int    // the first unread byte of buffer
	passed int64  // the bytes before buffer
	crc    uint64 // of those

	memory int64 // about what a server needs for the strings that were skipped

	recording  bool
	recordFrom int
	recorded   [][]byte
}

func newInput(source io.Reader, size int64) *input {
	return &input{source: source, size: size, buffer: make([]byte, 0, min(max(size, 64), bufferSize))}
}

func (in *input) offset() int64 { return in.passed + int64(in.next) }

func (in *input) sum() uint64 { return updateCRC(in.crc, in.buffer[:in.next]) }

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = fmt.Errorf("%w (at byte %d)", err, in.offset())
	}
}

func (in *input) damaged(format string, args ...any) {
	in.fail(fmt.Errorf("the file is damaged: "+format, args...))
}

// fill reports whether it could buffer n unread bytes. The end of the stream is not an error here.
func (in *input) fill(n int) bool {
	if in.err != nil {
		return false
	}
	if in.recording {
		in.recorded = append(in.recorded, bytes.Clone(in.buffer[in.recordFrom:in.next]))
		in.recordFrom = 0
	}
	in.crc, in.passed = in.sum(), in.offset()
	kept := copy(in.buffer, in.buffer[in.next:])
	got, err := io.ReadAtLeast(in.source, in.buffer[kept:cap(in.buffer)], n-kept)
	in.buffer, in.next = in.buffer[:kept+got], 0
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		in.fail(err)
	}
	return err == nil
}

func (in *input) has(n int) bool { return len(in.buffer)-in.next >= n || in.fill(n) }

// take returns a few bytes, which are valid until the next read.
func (in *input) take(n int) []byte {
	if !in.has(n) {
		in.fail(errCutShort)
		return make([]byte, n)
	}
	in.next += n
	return in.buffer[in.next-n : in.next]
}

func (in *input) byte() byte {
	if in.next < len(in.buffer) {
		in.next++
		return in.buffer[in.next-1]
	}
	return in.take(1)[0]
}

func (in *input) skip(n uint64) {
	if n > uint64(max(in.size-in.offset(), 0)) {
		in.fail(errCutShort)
		return
	}
	for n > 0 {
		if !in.has(1) {
			in.fail(errCutShort)
			return
		}
		step := min(n, uint64(len(in.buffer)-in.next))
		in.next += int(step)
		n -= step
	}
}

func (in *input) record() {
	clear(in.recorded)
	in.recording, in.recordFrom, in.recorded = true, in.next, in.recorded[:0]
}

// stop returns what was read since record, which is valid until the next read.
func (in *input) stop() [][]byte {
	in.recording = false
	in.recorded = append(in.recorded, in.buffer[in.recordFrom:in.next])
	return in.recorded
}

// bytes returns any number of bytes, which are valid until the next read.
func (in *input) bytes(n uint64) []byte {
	in.record()
	in.skip(n)
	parts := in.stop()
	if len(parts) == 1 {
		return parts[0]
	}
	return bytes.Join(parts, nil)
}
