package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/topology"
)

// Value is a key's contents as DUMP gives them. The zero Value stands for a missing key.
type Value struct {
	Payload string
	TTL     TTL
	// ExpiresAt takes the place of TTL where the time itself is known, as it is in a file.
	ExpiresAt topology.UnixMilli
}

// Exists reports whether the key was there.
func (v Value) Exists() bool { return v.Payload != "" }

// Same reports whether two keys exist and certainly hold the same value, whatever their expiry.
func (v Value) Same(o Value) bool { return rdb.SameValue(v.Payload, o.Payload) }

// Dump reads the keys' values.
func (c *Conn) Dump(ctx context.Context, access Access, keys []Key) ([]Value, error) {
	commands, args := make([]command, 0, 2*len(keys)), make(command, 0, 4*len(keys))
	for i := range keys { // as in forEachKey, the commands share one array
		args = append(args, "DUMP", &keys[i].Name, "PTTL", &keys[i].Name)
		commands = append(commands, args[4*i:4*i+2:4*i+2], args[4*i+2:4*i+4:4*i+4])
	}
	replies, err := c.sendPerKey(ctx, access, commands)
	if err != nil {
		return nil, err
	}
	values := make([]Value, len(keys))
	for i := range keys {
		dump, ttl := replies[2*i], replies[2*i+1]
		if isMissing(dump.Err()) || isMissing(ttl.Err()) {
			continue
		}
		if err := errors.Join(dump.Err(), ttl.Err()); err != nil {
			return nil, c.withAddr(err)
		}
		if life := lifetimeOf(ttl); life.Exists {
			values[i] = Value{Payload: str(dump.Val()), TTL: life.TTL}
		}
	}
	return values, nil
}

// ShortStrings reads the keys that are strings of at most that many bytes, and gives a zero Value for
// each other key. It costs a server half of what measuring and dumping them does. It leaves out
// their TTLs.
func (c *Conn) ShortStrings(ctx context.Context, keys []Key, longest int) ([]Value, error) {
	form := command{"GETRANGE", nil, "0", strconv.Itoa(longest)}
	replies, err := c.send(ctx, forEachKey(form, 1, keys))
	values := make([]Value, len(replies))
	for i, reply := range replies {
		if err := reply.Err(); IsUnavailable(err) {
			return nil, c.withAddr(err)
		}
		if value := str(reply.Val()); value != "" && len(value) <= longest {
			values[i].Payload = rdb.StringPayload(value)
		}
	}
	return values, err
}

// Restoring is how to write values.
type Restoring struct {
	Replace bool
	// LookFor picks the keys to look for right behind their RESTORE, in the same pipeline. It may be nil.
	LookFor func(i int) bool
}

// ErrVanished is the outcome of a RESTORE that was acknowledged, and whose key was not there.
var ErrVanished = errors.New("the key was gone just after it was stored")

// Restore writes values under the keys' names, and returns each one's outcome.
func (c *Conn) Restore(ctx context.Context, keys []Key, values []Value, how Restoring) ([]error, error) {
	const mostArgs = 6
	commands, args := make([]command, 0, len(keys)), make(command, 0, mostArgs*len(keys))
	looked := make([]bool, len(keys))
	for i := range keys {
		start, v := len(args), &values[i]
		expiry, absolute := v.TTL.RestoreArgs()
		if v.ExpiresAt != 0 {
			expiry, absolute = int64(v.ExpiresAt), true
		}
		args = append(args, "RESTORE", &keys[i].Name, expiry, &v.Payload)
		if absolute {
			args = append(args, "ABSTTL")
		}
		if how.Replace {
			args = append(args, "REPLACE")
		}
		commands = append(commands, args[start:len(args):len(args)])
		if looked[i] = how.LookFor != nil && how.LookFor(i); looked[i] {
			commands = append(commands, command{"PTTL", &keys[i].Name})
		}
	}
	replies, err := c.send(ctx, commands)
	outcomes := make([]error, 0, len(keys))
	for i := 0; len(replies) > 0; i++ {
		outcome := replies[0].Err()
		if replies = replies[1:]; looked[i] {
			outcome = cmp.Or(outcome, outcomeOfLook(replies[0]))
			replies = replies[1:]
		}
		outcomes = append(outcomes, c.withAddr(outcome))
	}
	return outcomes, err
}

// outcomeOfLook is nil only if the key was seen.
func outcomeOfLook(look *redis.Cmd) error {
	if look.Err() == nil && !lifetimeOf(look).Exists {
		return ErrVanished
	}
	return look.Err()
}

// DeleteStrays removes keys from a slot that the node is importing.
func (c *Conn) DeleteStrays(ctx context.Context, keys []Key) error {
	replies, err := c.sendPerKey(ctx, AsImporter, forEachKey(command{"UNLINK", nil}, 1, keys))
	return cmp.Or(err, c.firstError(replies))
}

// ErrChanged is returned by DeleteIf when a client wrote to one of the keys meanwhile.
var ErrChanged = errors.New("a key changed while it was being read")

// DeleteIf reads the keys and removes those that choose returns, unless a client changes any of
// them in between. In a cluster the keys must share a slot.
func (c *Conn) DeleteIf(ctx context.Context, access Access, keys []Key, choose func([]Value) ([]Key, error)) error {
	socket := c.client.Conn()
	defer func() { _ = socket.Close() }() // every reply has been read by then
	run := func(commands ...command) error {
		ctx, cancel := withDeadline(ctx)
		defer cancel()
		pipe := socket.Pipeline()
		if access == AsImporter {
			pipe.Do(ctx, "ASKING") // lasts for one command, or one transaction
		}
		for _, args := range commands {
			pipe.Do(ctx, args...)
		}
		_, err := pipe.Exec(ctx)
		if errors.Is(err, redis.Nil) {
			return ErrChanged
		}
		return c.withAddr(err)
	}
	if err := run(withKeys(command{"WATCH"}, keys)); err != nil {
		return err
	}
	values, err := c.Dump(ctx, access, keys)
	var chosen []Key
	if err == nil {
		chosen, err = choose(values)
	}
	if err != nil || len(chosen) == 0 {
		return errors.Join(err, run(command{"UNWATCH"}))
	}
	return run(command{"MULTI"}, withKeys(command{"UNLINK"}, chosen), command{"EXEC"})
}

func withKeys(args command, keys []Key) command {
	args = slices.Grow(args, len(keys))
	for i := range keys {
		args = append(args, &keys[i].Name) // unlike a string, a pointer goes into an interface without a copy
	}
	return args
}
