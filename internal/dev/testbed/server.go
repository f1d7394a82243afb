package testbed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Config is how servers are started.
type Config struct {
	Build       Build
	Host        string // a loopback address; 127.0.0.1 by default
	Standalone  bool
	NodeTimeout time.Duration
	Lines       []string // further lines of the configuration file
	// User and Password are what the bed's own clients log in with.
	User, Password string
	TLS            *Certificates
	// Delay is added to every round trip of a client that uses the announced address.
	Delay time.Duration
	// NoFile gives the configuration on standard input. KeepsFile starts from the file as the server left it.
	NoFile, KeepsFile bool
}

// Server is one server process.
type Server struct {
	Config
	Port int
	Dir  string
	// Announced is the port that the cluster gives out, which differs from Port with a Delay.
	Announced int

	t       T
	process *exec.Cmd
	exited  chan struct{}
	client  *redis.Client

	hasApplicationUser bool
}

// ReservePort finds a port that is free along with its bus port, and keeps other beds off both
// by holding a third. All three lie below the range that the kernel hands out.
func ReservePort(t T) int {
	t.Helper()
	const first, count, busOffset, tokenOffset = 10000, 6000, 10000, 16000
	listen := func(port int) (net.Listener, error) {
		return (&net.ListenConfig{}).Listen(context.Background(), "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	}
	isFree := func(port int) bool {
		l, err := listen(port)
		return err == nil && l.Close() == nil
	}
	for range 1000 {
		port := first + rand.IntN(count)
		if token, err := listen(port + tokenOffset); err == nil {
			t.Cleanup(func() { _ = token.Close() })
			if isFree(port) && isFree(port+busOffset) {
				return port
			}
		}
	}
	t.Fatalf("no free port")
	return 0
}

// New prepares a server, for when its directory needs filling before Start.
func New(t T, c Config) *Server {
	t.Helper()
	if c.Build.Path == "" {
		c.Build = DefaultBuild(t)
	}
	c.Host = cmp.Or(c.Host, "127.0.0.1")
	s := &Server{Config: c, Port: ReservePort(t), Dir: t.TempDir(), t: t}
	if s.Announced = s.Port; c.Delay > 0 {
		s.Announced = startDelayProxy(t, s.Direct(), c.Delay)
	}
	t.Cleanup(s.Kill)
	return s
}

// Start runs a new server until t ends.
func Start(t T, c Config) *Server {
	t.Helper()
	s := New(t, c)
	s.Start()
	return s
}

// Addr is the address that the cluster gives out.
func (s *Server) Addr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Announced)) }

// Direct is the address with no delay.
func (s *Server) Direct() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

func (s *Server) configuration() string {
	// Redis 7.0's protected mode would turn away every loopback address but 127.0.0.1.
	lines := []string{"bind " + s.Host, "protected-mode no", `save ""`, "logfile log", "repl-diskless-sync-delay 0", fmt.Sprint("port ", s.Port)}
	if s.TLS != nil {
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.Port), "tls-cluster yes", "tls-replication yes",
			"tls-ca-cert-file "+s.TLS.CA, "tls-cert-file "+s.TLS.Cert, "tls-key-file "+s.TLS.Key)
	}
	if !s.Standalone {
		lines = append(lines, "cluster-enabled yes", "cluster-replica-validity-factor 0",
			fmt.Sprint("cluster-node-timeout ", cmp.Or(s.NodeTimeout, 15*time.Second).Milliseconds()))
	}
	if s.Host != "127.0.0.1" && s.Build.AtLeast(7, 0) {
		lines = append(lines, "bind-source-addr "+s.Host) // or peers would see it come from 127.0.0.1
	}
	if s.Delay > 0 {
		lines = append(lines, fmt.Sprint("cluster-announce-port ", s.Announced), fmt.Sprint("cluster-announce-bus-port ", s.Port+10000))
	}
	if s.hasApplicationUser {
		lines = append(lines, applicationLine)
	}
	return strings.Join(append(lines, s.Lines...), "\n") + "\n"
}

// Start runs the server, again if it was killed, with the files that it had.
func (s *Server) Start() {
	s.t.Helper()
	s.launch("Ready to accept connections")
}

// Launch is Start without waiting for the data to load.
func (s *Server) Launch() {
	s.t.Helper()
	s.launch("Loading RDB")
}

func (s *Server) launch(readyLine string) {
	s.t.Helper()
	_ = os.Remove(filepath.Join(s.Dir, "log"))
	file := filepath.Join(s.Dir, "server.conf")
	s.process = exec.CommandContext(context.Background(), s.Build.Path, file)
	s.process.Dir, s.process.SysProcAttr = s.Dir, diesWithParent()
	var complaints bytes.Buffer
	s.process.Stderr = &complaints
	var written error
	if s.NoFile {
		s.process.Args[1], s.process.Stdin = "-", strings.NewReader(s.configuration())
	} else if !s.KeepsFile {
		written = os.WriteFile(file, []byte(s.configuration()), 0o600)
	}
	if err := cmp.Or(written, s.process.Start()); err != nil {
		s.t.Fatalf("starting %s: %v", s.Build.Path, err)
	}
	process, exited := s.process, make(chan struct{})
	s.exited = exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	// The log, not a connection, shows that what listens on the port is this process.
	Until(s.t, "the server is ready", func() bool {
		if !s.Running() {
			s.t.Fatalf("the server exited:\n%s%s", complaints.String(), s.Log())
		}
		return strings.Contains(s.Log(), readyLine)
	})
	s.client = s.NewClient(0, time.Minute)
}

// NewClient connects with no retries. It is closed when t ends.
func (s *Server) NewClient(db int, timeout time.Duration) *redis.Client {
	client := redis.NewClient(s.clientOptions(db, timeout))
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *Server) clientOptions(db int, timeout time.Duration) *redis.Options {
	o := &redis.Options{
		Addr: s.Direct(), DB: db, Username: s.User, Password: s.Password, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, DialerRetryTimeout: time.Millisecond, ReadTimeout: timeout, PoolSize: 1000, PipelinePoolSize: -1,
	}
	if s.TLS != nil {
		o.TLSConfig = s.TLS.client
	}
	return o
}

// Log is what the server has logged since it last started.
func (s *Server) Log() string {
	content, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
	return string(content)
}

// Running reports whether the process is alive.
func (s *Server) Running() bool {
	if s.exited == nil {
		return false
	}
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Kill ends the process as a crash would.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.process.Process.Kill()
		<-s.exited
	}
}

// ShutDown ends the process with all its data saved.
func (s *Server) ShutDown() {
	s.t.Helper()
	s.Try("SHUTDOWN", "SAVE") // there is no reply
	Until(s.t, "the server has exited", func() bool { return !s.Running() })
}

// Freeze stops the process, while its kernel goes on accepting connections.
func (s *Server) Freeze() { _ = s.process.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { _ = s.process.Process.Signal(syscall.SIGCONT) }

// Try sends a command.
func (s *Server) Try(args ...any) *redis.Cmd { return s.client.Do(context.Background(), args...) }

// Do sends a command that must succeed, and returns its reply as text.
func (s *Server) Do(args ...any) string {
	s.t.Helper()
	reply, err := s.Try(args...).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		s.t.Fatalf("%s: %.200s: %v", s.Addr(), fmt.Sprintln(args...), err)
	}
	return fmt.Sprint(reply)
}

// Pipe sends commands that must all succeed, in one round trip.
func (s *Server) Pipe(commands [][]any) []redis.Cmder {
	s.t.Helper()
	replies, err := s.client.Pipelined(context.Background(), func(p redis.Pipeliner) error {
		for _, args := range commands {
			p.Do(context.Background(), args...)
		}
		return nil
	})
	if err != nil && !errors.Is(err, redis.Nil) {
		s.t.Fatalf("%s: %v", s.Addr(), err)
	}
	return replies
}

// ID is the node id.
func (s *Server) ID() string { return s.Do("CLUSTER", "MYID") }

// Info is one field of INFO or CLUSTER INFO, or "" if the server does not answer.
func (s *Server) Info(field string) string {
	request := []any{"INFO", "all"}
	if strings.HasPrefix(field, "cluster_") {
		request = []any{"CLUSTER", "INFO"}
	}
	reply, _ := s.Try(request...).Text()
	_, rest, _ := strings.Cut("\n"+reply, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Number is a numeric field of INFO.
func (s *Server) Number(field string) int64 {
	n, _ := strconv.ParseInt(s.Info(field), 10, 64)
	return n
}

// View is the server's CLUSTER NODES.
func (s *Server) View() *topology.View {
	s.t.Helper()
	view, err := topology.ParseView(s.Do("CLUSTER", "NODES"))
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	return view
}

// Slots is the slots that the server claims.
func (s *Server) Slots() slot.Set { return s.View().Me().Slots }

// IsPrimary is false for a server that is not running.
func (s *Server) IsPrimary() bool { return s.Running() && s.Info("role") == "master" }
