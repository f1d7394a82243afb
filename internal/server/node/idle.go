package node

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

var errIdle = errors.New("the server may be about to close this idle socket")

// pooledSocket keeps a request off a socket that the server has closed, or is about to, since the
// request could not be sent again. The client library calls SyscallConn before it reuses a socket,
// to look for a close, and takes another on an error. It cannot look under TLS by itself.
type pooledSocket struct {
	net.Conn
	transport syscall.Conn
	learned   *learned
	lastRead  atomic.Pointer[time.Time]
}

func (p *Pool) watchIdle(socket, transport net.Conn) net.Conn {
	if raw, ok := transport.(syscall.Conn); ok {
		return &pooledSocket{Conn: socket, transport: raw, learned: p.learned}
	}
	return socket
}

func (s *pooledSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.lastRead.Store(new(time.Now()))
	return n, err
}

func (s *pooledSocket) SyscallConn() (syscall.RawConn, error) {
	if last, limit := s.lastRead.Load(), s.learned.idleLimit(); last != nil && limit > 0 && time.Since(*last) > limit*3/4 {
		return nil, errIdle
	}
	return s.transport.SyscallConn()
}
