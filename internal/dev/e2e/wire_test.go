package e2e

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/cmd"
)

// request is one command on its way from ctl to a server.
type request struct {
	addr   string
	words  []string
	head   string // the first words, in upper case
	starts bool   // it is the first of a round trip
	conn   *tapped
}

func (r request) is(prefix string) bool { return strings.HasPrefix(r.head, prefix) }

// keys is what a MIGRATE carries, not counting the probes: one names a missing key, and one,
// MIGRATE host port "" 0 1 COPY KEYS, names none. They count as writes, but move nothing.
func (r request) keys() []string {
	if !r.is("MIGRATE") || slices.Contains(r.words, "COPY") || strings.HasPrefix(r.words[len(r.words)-1], "ctl-no-such-key") {
		return nil
	}
	return r.words[slices.Index(r.words, "KEYS")+1:]
}

// whenAnswered calls act as the replies of the request's round trip begin to arrive.
func (r request) whenAnswered(act func()) { r.conn.answered.Store(&act) }

// misname changes the last letter of the request's key, so that the server acknowledges another key.
func (r request) misname() {
	key := []byte(r.words[1] + "\r\n")
	r.conn.pending[bytes.Index(r.conn.pending, key)+len(r.words[1])-1] += 'A'
}

func (r request) startsJob() bool {
	return r.is("CLUSTER MIGRATION IMPORT") || r.is("CLUSTER MIGRATESLOTS")
}

// moves reports whether the request sends keys, under either engine.
func (r request) moves() bool { return len(r.keys()) > 0 || r.startsJob() }

func (r request) assignsSlots() bool {
	return r.is("CLUSTER ADDSLOTS") || (r.is("CLUSTER SETSLOT") && r.words[3] == "NODE")
}

// reads is a list of what is allowed, so that a new kind of request counts as a write.
func (r request) reads() bool {
	return r.is("CLUSTER COUNTKEYSINSLOT") || slices.ContainsFunc([]string{
		"HELLO", "PING", "WAIT", "INFO", "SELECT", "MULTI", "EXEC", "DBSIZE", "SCAN", "CONFIG GET", "COMMAND INFO", "CLIENT LIST", "CLIENT INFO", "CLIENT SETNAME",
		"MEMORY USAGE", "FUNCTION LIST", "FUNCTION DUMP", "ACL DRYRUN", "ACL GETUSER", "ACL USERS", "ACL LIST", "DUMP", "PTTL", "TYPE", "ASKING",
		"CLUSTER NODES", "CLUSTER INFO", "CLUSTER MYID", "CLUSTER GETKEYSINSLOT", "CLUSTER SLOT-STATS",
		"CLUSTER MIGRATION STATUS", "CLUSTER GETSLOTMIGRATIONS",
		"STRLEN", "GETRANGE", "LLEN", "LRANGE", "SCARD", "SSCAN", "HLEN", "HSCAN", "HPEXPIRETIME", "ZCARD", "ZRANGE", "XINFO", "XRANGE", "XPENDING",
	}, r.is)
}

// fate is what the wire does with a request.
type fate int

const (
	deliver     fate = iota
	loseRequest      // the connection drops before the server sees it
	loseReply        // the server runs it, and the connection drops
)

// wire sits between ctl and real servers, and asks decide about each request, one at a time.
type wire struct {
	decide     func(request) fate
	beforeDial func(addr string)
	refuses    func(addr string) bool
	fatal      bool // ctl dies with the first request that is not delivered
	stdin      string
	env        map[string]string
	signals    chan os.Signal

	mu   sync.Mutex
	dead bool
	// A hook that never fires leaves a test that passes without its fault, so run fails then.
	armed, optional bool

	tunnel tunnel
}

func newWire(decide func(request) fate) *wire {
	return &wire{decide: decide, signals: make(chan os.Signal, 4)}
}

// watching is a wire that only looks.
func watching(look func(request)) *wire {
	return newWire(func(r request) fate {
		look(r)
		return deliver
	})
}

// once is a wire that acts just before the nth request that matches.
func once(nth int, matches func(request) bool, act func()) *wire {
	return hooked(nth, matches, func() fate {
		act()
		return deliver
	})
}

// hooked is a wire that lets act decide the fate of the nth request that matches, which must come.
func hooked(nth int, matches func(request) bool, act func() fate) *wire {
	w := newWire(nil)
	w.armed = true
	w.decide = func(r request) fate {
		if matches(r) {
			if nth--; nth == 0 {
				w.armed = false
				return act()
			}
		}
		return deliver
	}
	return w
}

// mayMiss lets a run end before the hook fires, for a loop that cuts later and later until then.
func (w *wire) mayMiss() *wire {
	w.optional = true
	return w
}

// fired reports whether the hook's request came.
func (w *wire) fired() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.armed
}

// killedAt is a wire on which ctl dies at the nth request that matches.
func killedAt(nth int, how fate, matches func(request) bool) *wire {
	w := hooked(nth, matches, func() fate { return how })
	w.fatal = true
	return w
}

// readOnly is a wire that fails the test on any write.
func readOnly(t *testing.T) *wire {
	t.Helper()
	return watching(func(r request) {
		if !r.reads() {
			t.Errorf("%s got a write: %.80q", r.addr, r.words)
		}
	})
}

func (w *wire) run(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	env := cmd.Env{Stdin: strings.NewReader(w.stdin), Stdout: &stdout, Stderr: &stderr, Getenv: func(name string) string { return w.env[name] }, Signals: w.signals}
	if w.decide != nil || w.refuses != nil {
		env.Dial = w.dial
	}
	code := cmd.Run(args, env)
	w.mu.Lock() // wait for a cut that is still being made
	defer w.mu.Unlock()
	o := outcome{t, args, code, stdout.String(), stderr.String()}
	if w.armed && !w.optional {
		t.Fatalf("the fault never fired in %s", o)
	}
	return o
}

func (w *wire) wasCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dead
}

func (w *wire) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if w.beforeDial != nil {
		w.beforeDial(addr)
	}
	if w.tunnel.isDown() || (w.refuses != nil && w.refuses(addr)) {
		return nil, syscall.ECONNREFUSED
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, network, addr)
	if err != nil || w.decide == nil {
		return conn, err
	}
	w.tunnel.carry(conn)
	return &tapped{TCPConn: conn.(*net.TCPConn), wire: w, addr: addr, starts: true}, nil
}

// tunnel is all of a wire's connections, which can drop together.
type tunnel struct {
	mu    sync.Mutex
	conns []net.Conn
	back  time.Time
}

func (t *tunnel) carry(conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns = append(t.conns, conn)
}

// drop closes every connection, and refuses new ones for a while.
func (t *tunnel) drop(while time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, conn := range t.conns {
		_ = conn.Close()
	}
	t.conns, t.back = nil, time.Now().Add(while)
}

func (t *tunnel) isDown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.back)
}

type tapped struct {
	*net.TCPConn
	wire     *wire
	addr     string
	pending  []byte // the start of a command that a later write completes
	starts   bool
	answered atomic.Pointer[func()]
}

func (c *tapped) Read(p []byte) (int, error) {
	c.starts = true
	n, err := c.TCPConn.Read(p)
	if act := c.answered.Swap(nil); act != nil {
		(*act)()
	}
	return n, err
}

func (c *tapped) Write(p []byte) (int, error) {
	c.pending = append(c.pending, p...)
	// On its own goroutine, a decide that fails the test does not take one of ctl's with it.
	size, err, decided := 0, net.ErrClosed, make(chan struct{})
	go func() {
		defer close(decided)
		size, err = c.inspect()
	}()
	if <-decided; err != nil {
		return 0, err
	}
	_, err = c.TCPConn.Write(c.pending[:size])
	c.pending = slices.Clone(c.pending[size:])
	return len(p), err
}

// inspect returns how much of what is pending to deliver.
func (c *tapped) inspect() (sent int, err error) {
	c.wire.mu.Lock()
	defer c.wire.mu.Unlock()
	for !c.wire.dead {
		words, size := parseCommand(c.pending[sent:])
		if size == 0 {
			return sent, nil
		}
		verdict := c.wire.decide(request{c.addr, words, strings.ToUpper(strings.Join(words[:min(len(words), 3)], " ")), c.starts, c})
		if c.starts = false; verdict != loseRequest {
			sent += size
		}
		if verdict != deliver {
			return 0, c.cut(c.pending[:sent])
		}
	}
	return 0, net.ErrClosed
}

// cut lets the server run what it was sent, and throws the replies away.
func (c *tapped) cut(last []byte) error {
	_, _ = c.TCPConn.Write(last)
	_ = c.CloseWrite()
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, c.TCPConn)
	_ = c.Close()
	if c.wire.fatal {
		c.wire.dead = true
		c.wire.signals <- syscall.SIGTERM
		c.wire.signals <- syscall.SIGTERM
	}
	return syscall.ECONNRESET
}

// parseCommand has size 0 for an incomplete command.
func parseCommand(data []byte) (words []string, size int) {
	number := func() int {
		line, _, complete := bytes.Cut(data[size:], []byte("\r\n"))
		if !complete {
			return -1
		}
		size += len(line) + 2
		n, _ := strconv.Atoi(string(line[1:]))
		return n
	}
	count := number()
	for range count {
		length := number()
		if length < 0 || size+length+2 > len(data) {
			return nil, 0
		}
		words, size = append(words, string(data[size:size+length])), size+length+2
	}
	return words, size
}
