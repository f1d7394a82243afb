// Package node speaks to one server at a time: typed commands, capabilities and error classes.
package node

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/ctl/ctl/internal/model/topology"
)

// The client library would print each failed dial, over the progress bar.
func init() { redis.SetLogger(&logging.VoidLogger{}) }

// DialFunc opens a TCP connection. Tests wrap it to inject faults.
type DialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// Options is how to reach and log in to every node.
type Options struct {
	User, Password string
	NextPassword   string      // what this run makes the default user's password, which a node may have already
	TLS            *tls.Config // nil for plain TCP
	SeedHosts      []string    // names that a member's certificate may carry instead of its own
	Network        string      // tcp, tcp4 or tcp6
	ConnectTimeout time.Duration
	ClientName     string
	Dial           DialFunc
	Proxy          *Proxy // nil to connect directly
	Map            topology.AddrMap
	Caches         topology.Caches // the nodes whose vitals say that eviction is expected

	learned *learned
}

// ForAnotherCluster is the way to connect, without the login, the lease or what was learned here.
func (o Options) ForAnotherCluster() Options {
	o.User, o.Password, o.NextPassword, o.ClientName, o.SeedHosts, o.learned = "", "", "", "", nil, nil
	return o
}

// Pool keeps connections for the length of a command.
type Pool struct {
	Options
	mu     sync.Mutex
	conns  map[connKey]*Conn
	closed chan struct{}

	presence Presence
	migrates sync.Map // by address
	readOnly sync.Map // whether each command that ctl has asked about only reads
}

type connKey struct {
	addr topology.Addr
	id   topology.NodeID
	db   topology.DB
}

// NewPool connects to nothing until asked.
func NewPool(o Options) *Pool {
	if o.Dial == nil {
		o.Dial = (&net.Dialer{}).DialContext
	}
	if o.learned == nil {
		o.learned = &learned{likelyTLSPorts: map[topology.Addr]int{}}
	}
	return &Pool{Options: o, conns: map[connKey]*Conn{}, closed: make(chan struct{})}
}

// At is a connection to whatever answers at addr, for finding out what that is.
func (p *Pool) At(addr topology.Addr, hostname string) *Conn {
	return p.conn(connKey{addr: addr}, hostname)
}

// To is a connection that checks n's id each time it connects, so that no write can reach
// another node that has taken over the address.
func (p *Pool) To(n *topology.Node) *Conn { return p.conn(connKey{addr: n.Dial, id: n.ID}, n.Hostname) }

func (p *Pool) conn(key connKey, hostname string) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.conns[key]
	if c == nil {
		c = newConn(p, key, hostname)
		p.conns[key] = c
		if p.IsClosed() {
			_ = c.client.Close() // it has sent nothing
		}
	}
	return c
}

// Presence is the pool's record of having stayed connected.
func (p *Pool) Presence() *Presence { return &p.presence }

// Closed is closed when the pool is.
func (p *Pool) Closed() <-chan struct{} { return p.closed }

// IsClosed reports whether Close has been called.
func (p *Pool) IsClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

// Close ends every connection, interrupting requests in flight. Call it once.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.closed)
	for _, c := range p.conns {
		_ = c.client.Close() // nothing is buffered, so nothing can be lost
	}
}
