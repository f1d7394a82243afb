package node

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// CopyRDB has the node take a snapshot and streams it to w, as a replica would receive it. The
// client library cannot read this reply, which has no end marker of the usual kind.
func (c *Conn) CopyRDB(ctx context.Context, server topology.Server, w io.Writer) error {
	dialCtx, cancel := context.WithTimeout(ctx, c.pool.ConnectTimeout)
	defer cancel()
	socket, err := c.dial(dialCtx)
	if err != nil {
		return c.withAddr(err)
	}
	defer func() { _ = socket.Close() }() // by then the copy has its own result
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	s := &stream{socket, bufio.NewReaderSize(silenceLimitedReader{socket}, 256<<10)}
	if err = s.introduce(c); err == nil {
		err = s.copyRDB(server, w)
	}
	return cmp.Or(context.Cause(ctx), c.withAddr(err))
}

// silenceLimitedReader fails only on silence. A server that is still saving sends a newline every second.
type silenceLimitedReader struct{ net.Conn }

func (r silenceLimitedReader) Read(p []byte) (int, error) {
	const longestSilence = 30 * time.Second
	if err := r.SetDeadline(time.Now().Add(longestSilence)); err != nil {
		return 0, err
	}
	return r.Conn.Read(p)
}

type stream struct {
	io.Writer
	*bufio.Reader
}

// request returns the first line of the reply.
func (s *stream) request(args ...string) (string, error) {
	if _, err := s.Write(EncodeCommand(args...)); err != nil {
		return "", err
	}
	return s.line()
}

func (s *stream) line() (string, error) {
	const mostKeepAlives = 24 * 60 * 60
	for range mostKeepAlives {
		line, err := s.ReadSlice('\n')
		if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "-") {
			return "", replyError(text[1:])
		} else if err != nil || text != "" {
			return text, err
		}
	}
	return "", errors.New("the snapshot never began")
}

func (s *stream) introduce(c *Conn) error {
	if c.pool.User != "" || c.pool.Password != "" {
		if _, err := s.request("AUTH", cmp.Or(c.pool.User, "default"), c.pool.Password); err != nil {
			return err
		}
	}
	if _, err := s.request("CLUSTER", "MYID"); err != nil {
		return err
	}
	id, err := s.line()
	if err != nil {
		return err
	}
	if topology.NodeID(id) != c.id {
		return &wrongNodeError{want: c.id, got: topology.NodeID(id)}
	}
	return nil
}

func (s *stream) copyRDB(server topology.Server, w io.Writer) error {
	options := []string{"REPLCONF", "capa", "eof", "rdb-only", "1"}
	// Unless told, Valkey writes the format of 7.2, and gives up at a hash field that expires.
	if server.Flavor == topology.Valkey && server.AtLeast(9, 0) {
		options = append(options, "version", server.Version)
	}
	if _, err := s.request(options...); err != nil {
		return err
	}
	header, err := s.request("SYNC")
	if err != nil {
		return err
	}
	if mark, diskless := strings.CutPrefix(header, "$EOF:"); diskless {
		return s.copyUntil(w, []byte(mark))
	}
	size, err := strconv.ParseInt(strings.TrimPrefix(header, "$"), 10, 64)
	if err != nil {
		return fmt.Errorf("SYNC answered %.60q", header)
	}
	_, err = io.CopyN(w, s, size)
	return err
}

// copyUntil holds back the last bytes read, since they may be the start of the end mark.
func (s *stream) copyUntil(w io.Writer, mark []byte) error {
	for {
		if _, err := s.Peek(len(mark)); err != nil {
			return fmt.Errorf("the snapshot was cut short: %w", err)
		}
		buffered, _ := s.Peek(s.Buffered())
		end := bytes.Index(buffered, mark)
		n := len(buffered) - len(mark) + 1
		if end >= 0 {
			n = end
		}
		if _, err := w.Write(buffered[:n]); err != nil || end >= 0 {
			return err
		}
		_, _ = s.Discard(n) // they are buffered
	}
}

// EncodeCommand writes a command as the protocol has it.
func EncodeCommand(args ...string) []byte {
	encoded := fmt.Appendf(nil, "*%d\r\n", len(args))
	for _, arg := range args {
		encoded = fmt.Appendf(encoded, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return encoded
}
