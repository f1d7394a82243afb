package node

import (
	"context"
	"time"
)

// Lifetime is whether a key exists, and for how long.
type Lifetime struct {
	Exists bool
	TTL    time.Duration // 0 for a key that does not expire
}

// Lifetimes reads no value. It fails if the node sends it elsewhere for a key.
func (c *Conn) Lifetimes(ctx context.Context, keys []Key) ([]Lifetime, error) {
	commands := make([]command, len(keys))
	for i := range keys {
		commands[i] = command{"PTTL", &keys[i].Name}
	}
	replies, err := c.sendAll(ctx, commands)
	if err != nil {
		return nil, err
	}
	lifetimes := make([]Lifetime, len(keys))
	for i, reply := range replies {
		const noExpiry = -1
		if ms := integer(reply.Val()); ms == noExpiry {
			lifetimes[i].Exists = true
		} else if ms >= 0 {
			lifetimes[i] = Lifetime{true, time.Duration(max(ms, 1)) * time.Millisecond}
		}
	}
	return lifetimes, nil
}
