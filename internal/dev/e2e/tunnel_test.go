package e2e

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
)

// relay forwards each connection to the address that route gives for it, or closes it if there is none.
func relay(t *testing.T, route func(client net.Conn) string) (addr string) {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		to := route(client)
		if to == "" {
			return
		}
		server, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", to)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func forwardTo(t *testing.T, s *testbed.Server) string {
	t.Helper()
	return relay(t, func(net.Conn) string { return s.Direct() })
}

const proxyLogin = "ops:pr0xy-Secret"

// nameAtProxy is a name for the server that only socksProxy resolves.
func nameAtProxy(s *testbed.Server) string { return fmt.Sprint("node.invalid:", s.Port) }

// socksProxy leads to the given servers only.
func socksProxy(t *testing.T, servers []*testbed.Server) (addr string) {
	t.Helper()
	return relay(t, func(client net.Conn) string {
		read := func(n int) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(client, data) // zeros name no server
			return data
		}
		counted := func() string { return string(read(int(read(1)[0]))) }
		read(1)
		counted()
		_, _ = client.Write([]byte{5, 2})
		if read(1); counted()+":"+counted() != proxyLogin {
			_, _ = client.Write([]byte{1, 1})
			return ""
		}
		_, _ = client.Write([]byte{1, 0})
		var host string
		if isName := read(4)[3] == 3; isName {
			host = counted()
		} else {
			host = net.IP(read(4)).String()
		}
		wanted := net.JoinHostPort(host, strconv.Itoa(int(binary.BigEndian.Uint16(read(2)))))
		for _, s := range servers {
			if wanted == s.Addr() || wanted == nameAtProxy(s) {
				_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
				return s.Direct()
			}
		}
		return ""
	})
}

// dialling is a wire that refuses every address but the given ones.
func dialling(allowed ...string) *wire {
	w := newWire(nil)
	w.refuses = func(addr string) bool { return !slices.Contains(allowed, addr) }
	return w
}

// wholeLife gives the nodes to ctl as name writes them.
func wholeLife(t *testing.T, c *testbed.Cluster, w *wire, name func(*testbed.Server) string, flags ...string) {
	t.Helper()
	run := func(args ...string) outcome {
		t.Helper()
		o := w.run(t, slices.Concat(args, flags)...)
		equal(t, "the proxy's password is shown", strings.Contains(o.stdout+o.stderr, "pr0xy"), false)
		return o
	}
	s := c.Servers
	at, extra, replica := name(s[0]), s[3], s[4]
	run("create", at, s[1].Addr(), name(s[2]), "--yes").exits(0, s[0].Addr(), s[2].Addr())
	c.Servers = s[:3]
	data := c.Fill(slot.Span(0, 49), 5)
	c.Servers = s // the nodes that join later need the application's user too
	writer := c.Write(testbed.Workload{Slots: slot.Span(0, 49)})
	run("add-node", name(extra), at, "--yes").exits(0, extra.Addr())
	run("add-node", name(replica), at, "--replica-of", s[1].Addr(), "--yes").exits(0, replica.Addr())
	run("rebalance", at, "--weight", extra.Addr()+"=0.01", "--threshold", "0", "--yes").exits(0)
	equal(t, "the new node has slots", extra.Slots().Empty(), false)
	run("reshard", at, "--to", extra.ID(), "--range", "20-39", "--engine", "classic", "--yes").exits(0)
	run("failover", name(replica), name(replica), "--yes").exits(0)
	equal(t, "the replica is promoted", replica.IsPrimary(), true)
	run("backup", at, filepath.Join(t.TempDir(), "backup"), "--yes").exits(0)
	found := run("check", at, "--json").exits(0, flags[0]).json().Findings
	equal(t, "false alarms", len(found.With(health.WrongAddress, health.NodeUnreachable)), 0)
	run("del-node", at, extra.Addr(), "--drain", "--yes").exits(0)
	writer.Stop()
	extra.Kill()
	writer.Verify()
	c.RequireIntact(data...)
}

func TestTunnelWholeLife(t *testing.T) {
	t.Parallel()
	parallel(t, "proxy", func(t *testing.T) {
		c := testbed.StartAll(t, testbed.Config{}, 5, threeHosts...)
		proxy := socksProxy(t, c.Servers)
		w := dialling(proxy)
		o := w.run(t, "check", c.Addr(), "--proxy", "socks5://ops:wr0ng-Secret@"+proxy).exits(3, "--proxy")
		equal(t, "the password is shown", strings.Contains(o.stdout+o.stderr, "wr0ng"), false)
		w.run(t, "check", c.Addr(), "--proxy", "http://"+proxy).exits(2, "socks5://")
		wholeLife(t, c, w, nameAtProxy, "--proxy", "socks5://"+proxyLogin+"@"+proxy)
	})
	parallel(t, "map", func(t *testing.T) {
		c := testbed.StartAll(t, testbed.Config{}, 5, threeHosts...)
		source := testbed.Start(t, testbed.Config{Standalone: true})
		var flags, ports []string
		forwarded := map[*testbed.Server]string{}
		for _, s := range append(slices.Clone(c.Servers), source) {
			forwarded[s] = forwardTo(t, s)
			flags, ports = append(flags, "--map", s.Addr()+"="+forwarded[s]), append(ports, forwarded[s])
		}
		w := dialling(ports...)
		wholeLife(t, c, w, func(s *testbed.Server) string { return forwarded[s] }, flags...)
		source.Do("SET", "imported", "value")
		w.run(t, append([]string{"import", c.Addr(), "--from", source.Addr(), "--yes"}, flags...)...).exits(0)
		equal(t, "the imported key", c.OwnerOf(slot.ForKey("imported")).Do("GET", "imported"), "value")
		w.run(t, append([]string{"--cluster", "check", c.Addr()}, flags...)...).exits(0)
		w.run(t, "check", ports[0]).exits(1, "--proxy", "--map")
	})
}

func TestTunnelLoadBalancedSeed(t *testing.T) {
	t.Parallel()
	c := testbed.Form(t, testbed.Shape{Primaries: 3})
	data := c.Fill(slot.Span(0, 9), 5)
	var turn atomic.Int64
	service := relay(t, func(net.Conn) string { return c.Servers[turn.Add(1)%3].Direct() })
	ctl(t, "reshard", service, "--to", c.Servers[1].ID(), "--range", "0-9", "--yes").exits(0)
	ctl(t, "backup", service, filepath.Join(t.TempDir(), "backup"), "--yes").exits(0)
	forwarded := forwardTo(t, c.Servers[0])
	dialling(forwarded, c.Servers[1].Addr(), c.Servers[2].Addr()).run(t, "backup", forwarded, filepath.Join(t.TempDir(), "backup"), "--yes").exits(0)
	c.RequireIntact(data...)
}

// Clients are sent to a forwarded port: by Valkey's settings for clients, or on Redis by the map alone.
func TestTunnelNodesUseTheirOwnAddresses(t *testing.T) {
	t.Parallel()
	c := testbed.StartAll(t, testbed.Config{}, 2, "127.0.0.2", "127.0.0.3")
	a, b := c.Servers[0], c.Servers[1]
	var ports, flags []string
	for _, s := range c.Servers {
		forwarded := forwardTo(t, s)
		if ports = append(ports, forwarded); s.Build.IsValkey && s.Build.AtLeast(9, 0) {
			host, port, _ := net.SplitHostPort(forwarded)
			s.Do("CONFIG", "SET", "cluster-announce-client-ipv4", host, "cluster-announce-client-port", port)
		} else {
			flags = append(flags, "--map", s.Addr()+"="+forwarded)
		}
	}
	w, seen := dialling(ports...), map[string]bool{}
	w.decide = func(r request) fate {
		if r.is("CLUSTER MEET") {
			seen["MEET"] = true
			if to := net.JoinHostPort(r.words[2], r.words[3]); to != a.Direct() && to != b.Direct() {
				t.Errorf("MEET goes to %s", to)
			}
		} else if len(r.keys()) > 0 {
			seen["MIGRATE"] = true
			if to := net.JoinHostPort(r.words[1], r.words[2]); to != b.Direct() {
				t.Errorf("MIGRATE goes to %s", to)
			}
		}
		return deliver
	}
	w.run(t, append([]string{"create", ports[0], ports[1], "--yes"}, flags...)...).exits(0)
	data := c.Fill(slot.Of(1), 5)
	w.run(t, append([]string{"reshard", ports[0], "--to", b.ID(), "--range", "1", "--engine", "classic", "--yes"}, flags...)...).exits(0)
	equal(t, "kinds of command seen", len(seen), 2)
	c.RequireIntact(data...)
}

func TestTunnelCommonNameAndIdleTLS(t *testing.T) {
	t.Parallel()
	certificates := testbed.NewCommonNameCertificates(t)
	c := testbed.Form(t, testbed.Shape{Primaries: 1, Config: testbed.Config{TLS: certificates}})
	data, s := c.Fill(slot.Of(1), 5), c.Servers[0]
	flags := []string{"--cert", certificates.Cert, "--key", certificates.Key, "--cacert", certificates.CA}
	info := append([]string{"info", s.Addr()}, flags...)
	ctl(t, info...).exits(3, `"node"`, "--sni")
	ctl(t, append(info, "--sni", "other")...).exits(3)
	ctl(t, append(info, "--sni", "node", "--cacert", testbed.NewCertificates(t).CA)...).exits(3, "authority")
	c.RequireIntact(data...)

	s.Do("CONFIG", "SET", "timeout", 1)
	s.Do("CONFIG", "SET", "rdb-key-save-delay", (600 * time.Millisecond).Microseconds()) // the save outlasts the timeout
	ctl(t, append([]string{"backup", s.Addr(), filepath.Join(t.TempDir(), "backup"), "--yes", "--sni", "node"}, flags...)...).exits(0)
}

func TestTunnelTLSDiffersFromTheBus(t *testing.T) {
	t.Parallel()
	certificates := testbed.NewCertificates(t)
	for _, busTLS := range []bool{false, true} {
		parallel(t, fmt.Sprint("bus TLS ", busTLS), func(t *testing.T) {
			c := testbed.StartAll(t, testbed.Config{}, 0)
			var addrs, flags []string
			for range 2 {
				other := testbed.ReservePort(t)
				config := testbed.Config{TLS: certificates, Lines: []string{fmt.Sprint("port ", other)}}
				if !busTLS {
					config = testbed.Config{Lines: []string{fmt.Sprint("tls-port ", other),
						"tls-ca-cert-file " + certificates.CA, "tls-cert-file " + certificates.Cert, "tls-key-file " + certificates.Key}}
					flags = []string{"--cacert", certificates.CA, "--cert", certificates.Cert, "--key", certificates.Key}
				}
				c.Servers, addrs = append(c.Servers, testbed.Start(t, config)), append(addrs, fmt.Sprint("127.0.0.1:", other))
			}
			ctl(t, slices.Concat([]string{"create", "--yes"}, addrs, flags)...).exits(0)
			data := c.Fill(slot.Of(1), 5)
			ctl(t, append([]string{"reshard", addrs[0], "--to", c.Servers[1].ID(), "--range", "1", "--engine", "classic", "--yes"}, flags...)...).exits(0)
			ctl(t, append([]string{"check", addrs[1]}, flags...)...).exits(0)
			c.RequireIntact(data...)
		})
	}
}
