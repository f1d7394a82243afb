package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/ctl/ctl/internal/model/slot"
)

// The library would log each attempt to reach a server that a test has killed.
func init() { logging.Disable() }

// outcome is what a client can know about a command.
type outcome int

const (
	refused   outcome = iota // it did not run
	postponed                // nor did this: an open slot has its keys on two servers
	answered
	unknown
)

// request is a command on its way to the server that has its key.
type request struct {
	key  string
	args []any

	outcome     outcome
	reply       any // for an error about the key's value, the error's first word
	err         error
	server      *Server // the last one asked
	sent, ended time.Time
	askAt       *Server // where an ASK has pointed
}

// router follows redirects as the application's user, and never repeats a command that may have run.
// It dials only the cluster's own servers. Any number of goroutines may use it.
type router struct {
	timeout time.Duration

	mu          sync.Mutex
	servers     []*Server
	clients     map[*Server]*redis.Client
	owners      map[slot.Slot]*Server
	guess       int // the server to ask about a slot of unknown owner
	failedLogin error
	closed      bool
}

func (r *router) add(s *Server) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.clients == nil {
		r.clients = map[*Server]*redis.Client{}
		r.owners = map[slot.Slot]*Server{}
	}
	options := s.clientOptions(0, r.timeout)
	options.Username, options.Password = ApplicationUser, applicationPassword
	r.servers = append(r.servers, s)
	r.clients[s] = redis.NewClient(options)
}

func (r *router) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, client := range r.clients {
		_ = client.Close()
	}
}

func (r *router) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *router) clientOf(s *Server) *redis.Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients[s]
}

// loginError is how a server has turned the user away, if one has.
func (r *router) loginError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failedLogin
}

// locate finds the server that serves the key, or nil.
func (r *router) locate(key string) *Server {
	probe := &request{key: key, args: []any{"EXISTS", key}}
	r.send(probe)
	if probe.outcome != answered {
		return nil
	}
	return probe.server
}

// send settles the requests, with one pipeline for each server and attempt.
func (r *router) send(requests ...*request) {
	const mostAttempts, quickAttempts = 40, 4
	for attempt := 0; attempt < mostAttempts && len(requests) > 0; attempt++ {
		if attempt > quickAttempts {
			time.Sleep(5 * time.Millisecond)
		}
		var again []*request
		for s, batch := range r.byServer(requests) {
			r.exchange(s, batch)
			for _, q := range batch {
				if r.settle(q) {
					continue
				}
				again = append(again, q)
			}
		}
		requests = again
	}
}

func (r *router) byServer(requests []*request) map[*Server][]*request {
	r.mu.Lock()
	defer r.mu.Unlock()
	batches := map[*Server][]*request{}
	for _, q := range requests {
		s := q.askAt
		if s == nil {
			s = r.owners[slot.ForKey(q.key)]
		}
		if s == nil {
			s = r.servers[r.guess]
		}
		batches[s] = append(batches[s], q)
	}
	return batches
}

func (r *router) exchange(s *Server, batch []*request) {
	ctx := context.Background()
	pipe := r.clientOf(s).Pipeline()
	replies := make([]*redis.Cmd, len(batch))
	for i, q := range batch {
		if q.askAt != nil {
			pipe.Do(ctx, "ASKING")
		}
		replies[i] = pipe.Do(ctx, q.args...)
	}
	sent := time.Now()
	_, err := pipe.Exec(ctx)
	ended := time.Now()
	for i, q := range batch {
		q.server, q.sent, q.ended = s, sent, ended
		q.reply, q.err = replies[i].Result()
		if q.reply == nil && q.err == nil { // a failed login is the error of no command
			q.err = err
		}
	}
}

// settle gives the request its outcome, and reports false if it is to be sent again.
func (r *router) settle(q *request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	x := slot.ForKey(q.key)
	wasAsking := q.askAt != nil
	q.outcome, q.askAt = refused, nil
	if q.err == nil || errors.Is(q.err, redis.Nil) {
		q.outcome = answered
		if !wasAsking {
			r.owners[x] = q.server
		}
		return true
	}
	var fromServer redis.Error
	if !errors.As(q.err, &fromServer) {
		r.turnFrom(q.server, x)
		var network *net.OpError
		if errors.As(q.err, &network) && network.Op == "dial" {
			return false
		}
		q.outcome = unknown
		return true
	}
	switch words := strings.Fields(fromServer.Error()); words[0] {
	case "MOVED":
		r.owners[x] = r.serverAt(words[2])
		return false
	case "ASK":
		q.askAt = r.serverAt(words[2])
		return false
	case "CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY":
		r.turnFrom(q.server, x)
		return false
	case "TRYAGAIN":
		q.outcome = postponed
	case "UNBLOCKED":
		q.outcome = unknown
	case "NOAUTH", "WRONGPASS", "NOPERM":
		r.failedLogin = fmt.Errorf("%s: %w", q.server.Addr(), q.err)
		r.turnFrom(q.server, x)
	default:
		if isAboutTheValue(fromServer.Error()) {
			q.outcome, q.reply = answered, words[0]
		}
	}
	return true
}

// isAboutTheValue tells an error that the key's value has caused from a refusal such as OOM.
func isAboutTheValue(message string) bool {
	signs := []string{"WRONGTYPE", "NOGROUP", "BUSYGROUP", "The ID specified in XADD", "not an integer"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(message, sign) })
}

func (r *router) turnFrom(s *Server, x slot.Slot) {
	delete(r.owners, x)
	if r.servers[r.guess] == s {
		r.guess = (r.guess + 1) % len(r.servers)
	}
}

// serverAt goes by the port, which no two servers share. The host may be a name, or empty.
func (r *router) serverAt(addr string) *Server {
	for _, s := range r.servers {
		if strings.HasSuffix(addr, ":"+strconv.Itoa(s.Announced)) {
			return s
		}
	}
	return nil
}
