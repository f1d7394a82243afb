package node

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
)

// Key is a key's name and, once measured, the memory that it takes.
type Key struct {
	Name  string
	Bytes int64
}

// TotalBytes adds up the keys' sizes.
func TotalBytes(keys []Key) (total int64) {
	for _, k := range keys {
		total += k.Bytes
	}
	return total
}

func keysNamed(reply any) []Key {
	names := array(reply)
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i].Name = str(name)
	}
	return keys
}

// ListKeys names up to limit keys in each slot.
func (c *Conn) ListKeys(ctx context.Context, slots []slot.Slot, limit int) ([][]Key, error) {
	commands := make([]command, len(slots))
	for i, s := range slots {
		commands[i] = command{"CLUSTER", "GETKEYSINSLOT", int(s), limit}
	}
	replies, err := c.sendAll(ctx, commands)
	if err != nil {
		return nil, err
	}
	lists := make([][]Key, len(slots))
	for i, reply := range replies {
		lists[i] = keysNamed(reply.Val())
	}
	return lists, nil
}

// Cursor is a position in a scan, which starts and ends at zero.
type Cursor uint64

// Scan names those of about count more keys that match the pattern, or all of them if it is empty.
func (c *Conn) Scan(ctx context.Context, from Cursor, count int, pattern string) ([]Key, Cursor, error) {
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	names, next, err := c.client.Scan(ctx, uint64(from), pattern, int64(count)).Result()
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i].Name = name
	}
	return keys, Cursor(next), c.withAddr(err)
}

// Access is how a node is asked about a key.
type Access bool

// A node answers for a slot that it is importing only after ASKING.
const (
	AsOwner    Access = false
	AsImporter Access = true
)

// sendPerKey is send for commands that name one key each.
func (c *Conn) sendPerKey(ctx context.Context, access Access, commands []command) ([]*redis.Cmd, error) {
	if access == AsOwner {
		return c.send(ctx, commands)
	}
	asked := make([]command, 0, 2*len(commands))
	for _, args := range commands {
		asked = append(asked, command{"ASKING"}, args)
	}
	replies, err := c.send(ctx, asked)
	for i := range len(replies) / 2 {
		replies[i] = replies[2*i+1]
	}
	return replies[:len(replies)/2], err
}

// Measure fills in the size of each key, or 0 if it has gone. The size of a collection is
// extrapolated from that many of its elements.
func (c *Conn) Measure(ctx context.Context, access Access, keys []Key, elements int) error {
	replies, err := c.sendPerKey(ctx, access, forEachKey(command{"MEMORY", "USAGE", nil, "SAMPLES", strconv.Itoa(elements)}, 2, keys))
	for i, reply := range replies {
		if reply.Err() != nil && !isMissing(reply.Err()) {
			return c.withAddr(reply.Err())
		}
		keys[i].Bytes = integer(reply.Val())
	}
	return err
}

// forEachKey repeats a command with each key's name as the given argument. This runs for every key
// that moves, so the commands share one array and copy no name.
func forEachKey(form command, nameAt int, keys []Key) []command {
	commands, args := make([]command, len(keys)), slices.Repeat(form, len(keys))
	for i := range keys {
		commands[i], args = args[:len(form):len(form)], args[len(form):]
		commands[i][nameAt] = &keys[i].Name
	}
	return commands
}
