package node

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// learned is what the nodes have said about connecting to them. Pools made from one another's options share it.
type learned struct {
	mu      sync.Mutex
	timeout time.Duration // the shortest after which a node closes an idle socket; 0 if none does
	// likelyTLSPorts has the addresses that were listed with a plain port; see topology.LikelyTLSPorts.
	likelyTLSPorts map[topology.Addr]int
}

func (l *learned) from(n *topology.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if timeout := time.Duration(n.Settings.Int(topology.IdleTimeout, 0)) * time.Second; timeout > 0 {
		l.timeout = min(timeout, cmp.Or(l.timeout, timeout))
	}
	ports := topology.LikelyTLSPorts(n)
	maps.DeleteFunc(ports, func(addr topology.Addr, port int) bool { return port == 0 && l.likelyTLSPorts[addr] != 0 })
	maps.Copy(l.likelyTLSPorts, ports)
}

func (l *learned) idleLimit() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.timeout
}

func (l *learned) likelyTLSPort(addr topology.Addr) (port int, isPlain bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	port, isPlain = l.likelyTLSPorts[addr]
	return port, isPlain
}

// dial opens a socket by way of the map, the proxy and TLS.
func (c *Conn) dial(ctx context.Context) (net.Conn, error) {
	addr := c.addr
	if c.pool.TLS != nil && !c.pool.Map.SetsPort(addr) {
		addr.Port = c.tlsPort(ctx)
	}
	transport, err := c.pool.open(ctx, c.pool.Map.Dialled(addr))
	if err != nil {
		return nil, err
	}
	c.ip.Store(new(c.nodeIP(transport)))
	socket := transport
	if c.pool.TLS != nil {
		if socket, err = c.secure(ctx, transport); err != nil {
			return nil, err
		}
	}
	return c.pool.watchIdle(socket, transport), nil
}

func (p *Pool) open(ctx context.Context, addr topology.Addr) (net.Conn, error) {
	network := cmp.Or(p.Network, "tcp")
	if p.Proxy != nil {
		return p.Proxy.dial(ctx, p.Dial, network, addr)
	}
	return p.Dial(ctx, network, addr.String())
}

// nodeIP is empty if neither the socket nor the address tells the node's own IP.
func (c *Conn) nodeIP(socket net.Conn) string {
	announced, isMapped := c.pool.Map.Announced(c.addr)
	if remote, ok := socket.RemoteAddr().(*net.TCPAddr); ok && !isMapped && c.pool.Proxy == nil {
		return remote.IP.String()
	}
	if _, err := netip.ParseAddr(announced.Host); err != nil {
		return ""
	}
	return announced.Host
}

// tlsPort asks a member that was listed with its plain port. The question goes without TLS, so
// it carries no credentials, and the certificate at the port that it names is checked as any other.
func (c *Conn) tlsPort(ctx context.Context) int {
	likely, isPlain := c.pool.learned.likelyTLSPort(c.addr)
	if !isPlain {
		return c.addr.Port
	}
	options := c.pool.Options
	options.User, options.Password, options.NextPassword, options.ClientName, options.TLS = "", "", "", "", nil
	plain := NewPool(options)
	defer plain.Close()
	ctx, cancel := context.WithTimeout(ctx, c.pool.ConnectTimeout/3) // a firewall may drop what comes to the plain port
	defer cancel()
	replies, _ := plain.At(c.addr, "").send(ctx, []command{ // with no answer, the likely port is left
		{"CONFIG", "GET", string(topology.AnnounceTLSPort)}, {"CONFIG", "GET", string(topology.TLSPort)},
	})
	return cmp.Or(settingsIn(replies...).PeerPort(true), likely, c.addr.Port)
}

// localIP is the node's end of the connection, or empty if it will not say.
func (c *Conn) localIP(ctx context.Context) string {
	_, rest, _ := strings.Cut(str(c.do(ctx, "CLIENT", "INFO").Val()), " laddr=")
	local, _, _ := strings.Cut(rest, " ")
	seed, _ := topology.ParseSeed(local)
	return seed.Addr.Host
}
