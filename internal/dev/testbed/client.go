package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
)

// Client is an application: it follows redirects, and never repeats a command that may have run.
// It dials only the cluster's own servers. One goroutine at a time may use it.
type Client struct {
	nodes  map[string]*redis.Client
	order  []*redis.Client
	owners [slot.Count]*redis.Client
	next   int
}

// ErrNotRun is returned for a command that every server asked has turned away.
var ErrNotRun = errors.New("no server would run the command")

// Client gives up on a reply after timeout.
func (c *Cluster) Client(db int, timeout time.Duration) *Client {
	client := &Client{nodes: map[string]*redis.Client{}}
	for _, s := range c.Servers {
		client.nodes[s.Addr()] = s.NewClient(db, timeout)
		client.order = append(client.order, client.nodes[s.Addr()])
	}
	return client
}

// Do runs a command whose first argument is its key. After any error but ErrNotRun and a
// server's own, the command may or may not have run.
func (c *Client) Do(name, key string, args ...any) (any, error) {
	return c.route(key, append([]any{name, key}, args...))
}

// Eval runs a script on one key.
func (c *Client) Eval(script, key string) (any, error) {
	return c.route(key, []any{"EVAL", script, 1, key})
}

// doAll runs a command that is safe to repeat on many keys, in a round trip or two for each slot.
// It leaves out the keys that met an error or a redirect, for the caller to take one by one.
func (c *Client) doAll(name string, keys []string, args ...any) map[string]any {
	bySlot, replies := map[slot.Slot][]string{}, map[string]any{}
	for _, key := range keys {
		bySlot[slot.ForKey(key)] = append(bySlot[slot.ForKey(key)], key)
	}
	for x, keys := range bySlot {
		reply, err := c.Do(name, keys[0], args...)
		if err != nil {
			continue
		}
		if replies[keys[0]] = reply; c.owners[x] == nil {
			continue
		}
		pipe := c.owners[x].Pipeline()
		for _, key := range keys[1:] {
			pipe.Do(context.Background(), append([]any{name, key}, args...)...)
		}
		commands, _ := pipe.Exec(context.Background())
		for i, command := range commands {
			if err := command.Err(); err == nil || errors.Is(err, redis.Nil) {
				replies[keys[1+i]] = command.(*redis.Cmd).Val()
			}
		}
	}
	return replies
}

func (c *Client) route(key string, command []any) (any, error) {
	const mostAttempts, quickAttempts = 40, 4
	ctx, x := context.Background(), slot.ForKey(key)
	server, asking := c.owners[x], false
	var err error
	for attempt := range mostAttempts {
		if attempt > quickAttempts {
			time.Sleep(5 * time.Millisecond)
		}
		if server == nil {
			server, c.next = c.order[c.next%len(c.order)], c.next+1
		}
		pipe := server.Pipeline()
		if asking {
			pipe.Do(ctx, "ASKING")
		}
		reply := pipe.Do(ctx, command...)
		_, _ = pipe.Exec(ctx)
		if err = reply.Err(); err == nil || errors.Is(err, redis.Nil) {
			if !asking {
				c.owners[x] = server
			}
			return reply.Val(), nil
		}
		switch words := strings.Fields(err.Error()); words[0] {
		case "MOVED", "ASK":
			colon := strings.LastIndex(words[2], ":")
			host := cmp.Or(words[2][:colon], "127.0.0.1") // empty if the server prefers an unknown endpoint
			if server, asking = c.nodes[net.JoinHostPort(host, words[2][colon+1:])], words[0] == "ASK"; !asking {
				c.owners[x] = server
			}
		case "TRYAGAIN", "CLUSTERDOWN", "LOADING", "dial":
			server, asking, c.owners[x] = nil, false, nil
		default:
			c.owners[x] = nil
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrNotRun, err)
}

// Read is a key's type and whole value as text, the same for equal values. It is "" for a missing key.
func (c *Client) Read(key string) (string, error) {
	kind, err := c.Do("TYPE", key)
	if err != nil || kind == "none" {
		return "", err
	}
	command := map[any][]any{
		"string": {"GET"}, "list": {"LRANGE", 0, -1}, "set": {"SMEMBERS"}, "hash": {"HGETALL"},
		"zset": {"ZRANGE", 0, -1, "WITHSCORES"}, "stream": {"XRANGE", "-", "+"},
	}[kind]
	value, err := c.Do(fmt.Sprint(command[0]), key, command[1:]...)
	if items, ok := value.([]any); ok && (kind == "set" || kind == "hash") {
		var entries []string
		for entry := range slices.Chunk(items, map[any]int{"set": 1, "hash": 2}[kind]) {
			entries = append(entries, fmt.Sprint(entry))
		}
		slices.Sort(entries)
		value = entries
	}
	return fmt.Sprint(kind, " ", value), err
}
