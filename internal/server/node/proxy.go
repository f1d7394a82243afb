package node

import (
	"context"
	"errors"
	"net"
	"net/url"

	"golang.org/x/net/proxy"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/reword"
)

// Proxy is a SOCKS5 server, which also resolves host names.
type Proxy struct {
	addr  topology.Addr
	login *proxy.Auth
}

// ParseProxy reads socks5://[user:password@]host:port. Its errors never repeat the URL.
func ParseProxy(s string) (*Proxy, error) {
	u, err := url.Parse(s)
	if err != nil || (u.Scheme != "socks5" && u.Scheme != "socks5h") || (u.Path != "" && u.Path != "/") || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("it is not a socks5:// URL")
	}
	seed, err := topology.ParseSeed(u.Host)
	if err != nil {
		return nil, errors.New("it needs a host and a port")
	}
	p := &Proxy{addr: seed.Addr}
	if u.User != nil {
		password, _ := u.User.Password()
		p.login = &proxy.Auth{User: u.User.Username(), Password: password}
	}
	return p, nil
}

// String is the URL, with a mask for the login.
func (p *Proxy) String() string {
	if p.login != nil {
		return "socks5://***@" + p.addr.String()
	}
	return "socks5://" + p.addr.String()
}

// dial returns the socket to the proxy itself, which leads to addr from then on. The library's
// wrapper would hide it from the test for a closed socket.
func (p *Proxy) dial(ctx context.Context, direct DialFunc, network string, addr topology.Addr) (net.Conn, error) {
	socket, err := direct(ctx, network, p.addr.String())
	if err != nil {
		return nil, &proxyError{"the proxy at " + p.addr.String() + " does not answer", err}
	}
	dialer, err := proxy.SOCKS5(network, p.addr.String(), p.login, openSocket{socket})
	if err == nil {
		_, err = dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", addr.String())
	}
	if err != nil {
		_ = socket.Close() // the proxy's error says more
		return nil, &proxyError{"the proxy at " + p.addr.String() + " did not connect to it", err}
	}
	return socket, nil
}

// openSocket hands the library a socket that is connected already.
type openSocket struct{ socket net.Conn }

func (o openSocket) Dial(_, _ string) (net.Conn, error) { return o.socket, nil }

func (o openSocket) DialContext(context.Context, string, string) (net.Conn, error) {
	return o.socket, nil
}

type proxyError struct {
	what string
	err  error
}

func (e *proxyError) Error() string {
	return e.what + ": " + reword.Error(e.err)
}

func (e *proxyError) Unwrap() error { return e.err }
