package node

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Runs see each other by the names of their clients. Where CLIENT has been renamed away, a run
// subscribes to a channel of that name instead, which also ends with its connection.

func (c *Conn) name(ctx context.Context, socket *redis.Conn) error {
	if c.pool.ClientName == "" {
		return nil
	}
	err := socket.ClientSetName(ctx, c.pool.ClientName).Err()
	if IsUnsupported(err) {
		c.nameless.Store(true)
		return nil
	}
	return err
}

// showWithoutName is for a socket that does nothing else but ping.
func (c *Conn) showWithoutName(ctx context.Context, socket *redis.Conn) error {
	if !c.nameless.Load() {
		return nil
	}
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	if err := socket.Do(ctx, "SUBSCRIBE", c.pool.ClientName).Err(); err != nil {
		return fmt.Errorf("ctl needs CLIENT, or else SUBSCRIBE and PUBSUB CHANNELS, to keep other ctl runs out, and this node allows neither: %w", err)
	}
	return nil
}

// Client is one connection that a server lists.
type Client struct{ Name, User string }

// Clients lists the distinct names and users of the node's ordinary clients. A server without the
// CLIENT command gives only the names of ctl's runs.
func (c *Conn) Clients(ctx context.Context) (map[Client]bool, error) {
	clients := map[Client]bool{}
	list, err := c.do(ctx, "CLIENT", "LIST", "TYPE", "normal").Text()
	if IsUnsupported(err) {
		channels, err := c.do(ctx, "PUBSUB", "CHANNELS", "ctl-*").StringSlice()
		for _, name := range channels {
			clients[Client{Name: name}] = true
		}
		return clients, err
	}
	for fields := range clientLines(list) {
		clients[Client{Name: fields["name"], User: fields["user"]}] = true
	}
	return clients, err
}

// clientLines reads CLIENT LIST. Each line reuses the map.
func clientLines(list string) iter.Seq[map[string]string] {
	return func(yield func(map[string]string) bool) {
		fields := map[string]string{}
		for line := range strings.Lines(list) {
			clear(fields)
			for field := range strings.FieldsSeq(line) {
				name, value, _ := strings.Cut(field, "=")
				fields[name] = value
			}
			if !yield(fields) {
				return
			}
		}
	}
}
