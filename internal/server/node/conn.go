package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/ctl/ctl/internal/model/topology"
)

const (
	// requestTimeout bounds a request whose context has no deadline of its own.
	requestTimeout = 10 * time.Second
	// socketsPerConn bounds the requests in flight to one node.
	socketsPerConn = 32
)

// Conn talks to one database of one server. It is safe for concurrent use, and never resends a
// request: after a lost reply, only the caller can tell what is safe.
type Conn struct {
	connKey
	pool     *Pool
	hostname string
	client   *redis.Client
	ip       atomic.Pointer[string]
	nameless atomic.Bool // the server has no CLIENT command
	own      ownCalls
}

func newConn(p *Pool, key connKey, hostname string) *Conn {
	c := &Conn{connKey: key, pool: p, hostname: hostname}
	user, password := p.User, p.Password
	if p.changesOwnPassword() {
		user, password = "", "" // admit logs in
	}
	c.client = redis.NewClient(&redis.Options{
		Addr:      key.addr.String(),
		DB:        int(key.db),
		Username:  user,
		Password:  password,
		Dialer:    func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) },
		OnConnect: c.admit,

		AuthEmptyPassword:     user != "",
		MaxRetries:            -1,
		DialerRetries:         1,
		DialerRetryTimeout:    time.Millisecond,
		DialTimeout:           p.ConnectTimeout,
		ReadTimeout:           -1, // every request carries a deadline instead
		WriteTimeout:          -1,
		ContextTimeoutEnabled: true,
		ConnMaxIdleTime:       -1,
		PoolSize:              socketsPerConn,
		PoolTimeout:           requestTimeout,
		PipelinePoolSize:      -1,

		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return c
}

// admit checks each new socket that may carry writes. Losing the lease closes every socket, so no
// write can get past this afterwards.
func (c *Conn) admit(ctx context.Context, socket *redis.Conn) error {
	if err := c.logInWithEither(ctx, socket); err != nil {
		return err
	}
	if err := c.name(ctx, socket); err != nil || c.id == "" {
		return err
	}
	if !c.pool.presence.Holds(ctx) {
		return ErrLeaseLapsed
	}
	id, err := socket.ClusterMyID(ctx).Result()
	if err == nil && topology.NodeID(id) != c.id {
		return &wrongNodeError{want: c.id, got: topology.NodeID(id)}
	}
	return err
}

// Addr is what the connection dials, before the map is applied.
func (c *Conn) Addr() topology.Addr { return c.addr }

// DB is the same server's given database.
func (c *Conn) DB(db topology.DB) *Conn {
	return c.pool.conn(connKey{c.addr, c.id, db}, c.hostname)
}

// Ping measures one round trip.
func (c *Conn) Ping(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	err := c.do(ctx, "PING").Err()
	return time.Since(start), err
}

// Delay is the least that a round trip to the node takes.
func (c *Conn) Delay(ctx context.Context) time.Duration {
	var delays []time.Duration
	for range 3 {
		delay, err := c.Ping(ctx)
		if err != nil {
			return 0 // the request that follows reports the error
		}
		delays = append(delays, delay)
	}
	return slices.Min(delays)
}

// command is a request as the client library takes it.
type command = []any

func withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, requestTimeout)
}

func (c *Conn) do(ctx context.Context, args ...any) *redis.Cmd {
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	defer c.countMigrates(args)()
	reply := c.client.Do(ctx, args...)
	reply.SetErr(c.withAddr(reply.Err()))
	return reply
}

// send pipelines the commands in one round trip. Every one of them runs, whatever the earlier
// ones answer, so the caller reads each reply; the error is for the round trip as a whole.
func (c *Conn) send(ctx context.Context, commands []command) ([]*redis.Cmd, error) {
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	defer c.countMigrates(commands...)()
	pipe := c.client.Pipeline()
	replies := make([]*redis.Cmd, len(commands))
	for i, args := range commands {
		replies[i] = pipe.Do(ctx, args...)
	}
	_, _ = pipe.Exec(ctx) // repeats the first reply's error
	for _, reply := range replies {
		if err := reply.Err(); err != nil && (!IsReply(err) || isLoginError(err)) {
			return nil, c.withAddr(err)
		}
	}
	return replies, nil
}

// sendAll is send for commands that must all succeed.
func (c *Conn) sendAll(ctx context.Context, commands []command) ([]*redis.Cmd, error) {
	replies, err := c.send(ctx, commands)
	return replies, cmp.Or(err, c.firstError(replies))
}

func (c *Conn) firstError(replies []*redis.Cmd) error {
	for _, reply := range replies {
		if err := c.withAddr(reply.Err()); err != nil {
			return err
		}
	}
	return nil
}

// transact runs the commands with no other client's in between, and returns their replies.
func (c *Conn) transact(ctx context.Context, access Access, commands []command) ([]any, error) {
	all := append(append([]command{{"MULTI"}}, commands...), command{"EXEC"})
	if access == AsImporter {
		all = append([]command{{"ASKING"}}, all...)
	}
	replies, err := c.sendAll(ctx, all)
	if err != nil {
		return nil, err
	}
	results, err := replies[len(replies)-1].Slice()
	if err == nil && len(results) != len(commands) {
		err = fmt.Errorf("EXEC gave %d replies to %d commands", len(results), len(commands))
	}
	return results, c.withAddr(err)
}

// firstRefusal finds an error among the results of a transaction.
func (c *Conn) firstRefusal(results []any) error {
	for _, result := range results {
		if refusal, refused := result.(error); refused {
			return c.withAddr(refusal)
		}
	}
	return nil
}
