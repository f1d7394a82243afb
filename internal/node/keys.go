package node

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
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

// Scan names about count more keys of the database.
func (c *Conn) Scan(ctx context.Context, from Cursor, count int) ([]Key, Cursor, error) {
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	names, next, err := c.client.Scan(ctx, uint64(from), "", int64(count)).Result()
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i].Name = name
	}
	return keys, Cursor(next), c.blame(err)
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

// AllElements makes Measure exact, at a cost that grows with the collection.
const AllElements = 0

// Measure fills in the size of each key, or 0 if it has gone. The size of a collection is
// extrapolated from that many of its elements.
func (c *Conn) Measure(ctx context.Context, access Access, keys []Key, elements int) error {
	commands := make([]command, len(keys))
	for i, k := range keys {
		commands[i] = command{"MEMORY", "USAGE", k.Name, "SAMPLES", elements}
	}
	replies, err := c.sendPerKey(ctx, access, commands)
	for i, reply := range replies {
		if reply.Err() != nil && !isMissing(reply.Err()) {
			return c.blame(reply.Err())
		}
		keys[i].Bytes = integer(reply.Val())
	}
	return err
}

// Transfer is where and how MIGRATE sends keys.
type Transfer struct {
	To      topology.Addr // as the source reaches it
	Timeout time.Duration // for each read or write that the source makes
	Replace bool
	Note    bool // fill in Outcome.Kept
	copy    bool
}

// Outcome is how one MIGRATE ended. After an error, any of its keys may have moved.
type Outcome struct {
	Err error
	// Kept is the batch's values as they stood when the transfer was cut, with the zero Value for
	// keys that had gone. It is nil if the server did not say.
	Kept []Value
}

// noteKept runs right behind a MIGRATE, ahead of the clients that queued up during it. After a
// success it does nothing, where a DUMP for each key would cost a sixth as much as the move.
const noteKept = `if redis.call('cluster', 'countkeysinslot', ARGV[1]) == 0 then return {} end
local function stayed(key) local ttl = redis.pcall('pttl', key) return type(ttl) == 'number' and ttl ~= -2 end
if not (stayed(ARGV[#ARGV]) or stayed(ARGV[2])) then return {} end
local values = {}
for i = 2, #ARGV do local value = redis.pcall('dump', ARGV[i]) values[i - 1] = type(value) == 'string' and value or '' end
return values`

// LargestNoted bounds the batches whose values are noted, and with that ctl's memory.
const LargestNoted = 4 << 20

// Migrate sends each batch, all of one slot, with its own MIGRATE in one round trip.
func (c *Conn) Migrate(ctx context.Context, t Transfer, batches [][]Key) ([]Outcome, error) {
	var commands []command
	noted := func(batch []Key) bool { return t.Note && TotalBytes(batch) <= LargestNoted }
	for _, batch := range batches {
		if commands = append(commands, c.migrateCommand(t, batch)); noted(batch) {
			commands = append(commands, withKeys(command{"EVAL", noteKept, 0, int(slot.ForKey(batch[0].Name))}, batch))
		}
	}
	ctx, cancel := c.outlasting(ctx, t, len(batches))
	defer cancel()
	replies, err := c.send(ctx, commands)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(batches))
	for i, batch := range batches {
		if outcomes[i].Err, replies = c.blame(replies[0].Err()), replies[1:]; noted(batch) {
			for _, payload := range array(replies[0].Val()) {
				outcomes[i].Kept = append(outcomes[i].Kept, Value{Payload: str(payload)})
			}
			replies = replies[1:]
		}
	}
	return outcomes, nil
}

func (c *Conn) migrateCommand(t Transfer, batch []Key) command {
	const mostOptions = 12
	args := make(command, 0, mostOptions+len(batch))
	args = append(args, "MIGRATE", t.To.Host, t.To.Port, "", int(c.db), max(t.Timeout.Milliseconds(), 1))
	if t.Replace {
		args = append(args, "REPLACE")
	}
	if t.copy {
		args = append(args, "COPY")
	}
	if user := c.pool.User; user != "" {
		args = append(args, "AUTH2", user, c.pool.Password)
	} else if c.pool.Password != "" {
		args = append(args, "AUTH2", "default", c.pool.Password) // unlike AUTH, also suits a target with no password
	}
	return withKeys(append(args, "KEYS"), batch)
}

// MigrateOne sends one key, and reports whether the node still had it.
func (c *Conn) MigrateOne(ctx context.Context, t Transfer, key Key) (moved bool, err error) {
	ctx, cancel := c.outlasting(ctx, t, 1)
	defer cancel()
	status, err := c.do(ctx, c.migrateCommand(t, []Key{key})...).Text()
	return status == "OK", err
}

// outlasting lets the source's timeouts fire first, or ctl would give up on a transfer that is going well.
func (c *Conn) outlasting(ctx context.Context, t Transfer, calls int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(2*calls)*t.Timeout+c.pool.ConnectTimeout)
}

// Rehearse proves that the node can reach a target, log in and restore, without changing either.
// It offers a copy of key, whose slot the target must neither own nor import, and expects MOVED.
func (c *Conn) Rehearse(ctx context.Context, t Transfer, key Key) error {
	t.copy = true
	outcomes, err := c.Migrate(ctx, t, [][]Key{{key}})
	if err != nil || replyIs(outcomes[0].Err, "MOVED", "CLUSTERDOWN") {
		return err
	}
	return outcomes[0].Err
}
