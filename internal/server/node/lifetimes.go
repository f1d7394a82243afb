package node

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// TTL is a key's time to live in milliseconds, or 0 if it does not expire. It is no time.Duration,
// because people do set keys to expire in the year 9999.
type TTL int64

// After is when the key expires, if the TTL held at the given time.
func (t TTL) After(start time.Time) time.Time {
	return time.Unix(start.Unix()+int64(t)/1000, int64(start.Nanosecond())+int64(t)%1000*int64(time.Millisecond))
}

// Less is the TTL after some time has passed. It never becomes 0, which means no expiry.
func (t TTL) Less(passed time.Duration) TTL {
	if t == 0 {
		return 0
	}
	return max(t-TTL(passed.Milliseconds()), 1)
}

// What PTTL and HPEXPIRETIME answer in place of a time.
const noExpiry, gone = -1, -2

// lifetimeOf reads PTTL's reply.
func lifetimeOf(reply *redis.Cmd) Lifetime {
	if ms := integer(reply.Val()); ms >= 0 {
		return Lifetime{true, TTL(max(ms, 1))}
	}
	return Lifetime{Exists: integer(reply.Val()) == noExpiry}
}

// Lifetime is whether a key exists, and for how long.
type Lifetime struct {
	Exists bool
	TTL    TTL
}

// Lifetimes reads no value. It fails if the node sends it elsewhere for a key.
func (c *Conn) Lifetimes(ctx context.Context, keys []Key) ([]Lifetime, error) {
	replies, err := c.sendAll(ctx, forEachKey(command{"PTTL", nil}, 1, keys))
	if err != nil {
		return nil, err
	}
	lifetimes := make([]Lifetime, len(keys))
	for i, reply := range replies {
		lifetimes[i] = lifetimeOf(reply)
	}
	return lifetimes, nil
}

// LifetimesAs is Lifetimes for keys that are on the move. One that the node sends elsewhere is missing.
func (c *Conn) LifetimesAs(ctx context.Context, access Access, keys []Key) ([]Lifetime, error) {
	replies, err := c.sendPerKey(ctx, access, forEachKey(command{"PTTL", nil}, 1, keys))
	if err != nil {
		return nil, err
	}
	lifetimes := make([]Lifetime, len(keys))
	for i, reply := range replies {
		if err := reply.Err(); err == nil {
			lifetimes[i] = lifetimeOf(reply)
		} else if !isMissing(err) {
			return nil, c.withAddr(err)
		}
	}
	return lifetimes, nil
}
