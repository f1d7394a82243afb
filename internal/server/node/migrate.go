package node

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Transfer is where and how MIGRATE sends keys.
type Transfer struct {
	To      topology.PeerAddr
	Timeout time.Duration // for each read or write that the source makes
	Access  Access        // of the source
	// Sample is how many of each batch's last keys to put in Outcome.Sampled.
	Sample int
	// Scripts allows EVAL, which fills in Outcome.Kept and Outcome.Parked.
	Scripts bool
	// NoneExpire is a hint that the source had no expiring key when it was last read.
	NoneExpire bool
	// Bracket fills in Sent.Before and Sent.After.
	Bracket bool

	copy bool
}

// Batch is the keys of one MIGRATE, which must share a slot.
type Batch struct {
	Keys []Key
	Last bool // the slot has no others in this database
}

// Slot is that of its keys.
func (b Batch) Slot() slot.Slot { return slot.ForKey(b.Keys[0].Name) }

// Tail is its last keys.
func (b Batch) Tail(most int) []Key { return b.Keys[max(len(b.Keys)-most, 0):] }

// script runs on the batch's keys, which it lists for itself if they are all that the slot has.
func (b Batch) script(source string) command {
	args := command{"EVAL", source, 0}
	if !b.Last {
		args = withKeys(args, b.Keys)
	}
	return append(args, int(b.Slot()))
}

// Sent is what came of one round trip of MIGRATEs.
type Sent struct {
	Outcomes []Outcome
	// Before and After are the source on either side of them, with hardly a client in between.
	Before, After Reading
}

// Outcome is how one MIGRATE ended. After an error, any of its keys may have moved.
type Outcome struct {
	Err error
	// Moved is how many fewer keys the source has in the slot, and Left how many it has.
	Moved, Left int64
	// Sampled is the lifetimes that the batch's last keys had just before.
	Sampled []Lifetime
	// Kept is the values of the keys that stayed, as they stood then. It is nil if the server did not say.
	Kept map[string]Value
	// Parked is the keys that need Unpark once they have arrived.
	Parked  []Key
	ParkErr error
}

// noteKept runs right behind a MIGRATE, ahead of the clients that queued up during it, and dumps
// the given keys, or else the slot's. After a success it does next to nothing, where a DUMP for
// each key would add a sixth to the move.
const noteKept = `local r, keys, kept = redis.pcall, ARGV, {}
local slot = table.remove(keys)
if #keys == 0 then keys = r('cluster', 'getkeysinslot', slot, 4096)
elseif type(r('dump', keys[#keys])) ~= 'string' and type(r('dump', keys[1])) ~= 'string' then return kept end
for _, key in ipairs(keys) do
  local value = r('dump', key)
  if type(value) == 'string' then kept[#kept + 1] = key kept[#kept + 1] = value end
end
return kept`

// LargestNoted bounds the batches whose values are noted, and with that ctl's memory.
const LargestNoted = 4 << 20

// Migrate sends each batch with its own MIGRATE, in one round trip.
func (c *Conn) Migrate(ctx context.Context, t Transfer, batches ...Batch) (Sent, error) {
	var commands []command
	if t.Bracket {
		commands = append(commands, markCommands...)
	}
	places := make([]batchPlaces, len(batches))
	for i, b := range batches {
		commands, places[i] = c.appendBatch(commands, t, b)
	}
	if t.Bracket {
		commands = append(commands, markCommands...)
	}
	ctx, cancel := c.outlasting(ctx, t, len(batches))
	defer cancel()
	reading := c.beginReading()
	replies, err := c.send(ctx, commands)
	if err != nil {
		return Sent{}, err
	}
	sent := Sent{Outcomes: make([]Outcome, len(batches))}
	for i, b := range batches {
		sent.Outcomes[i] = c.outcomeOf(b, places[i], replies)
	}
	if t.Bracket {
		sent.Before, sent.After = reading.with(replies[:len(markCommands)]), reading.with(replies[len(replies)-len(markCommands):])
	}
	return sent, nil
}

// batchPlaces is where a batch's commands lie in a pipeline.
type batchPlaces struct {
	samples    []int
	migrate    int // the slot is counted just before and after it
	park, note int // or leftOut
}

const leftOut = -1

func (c *Conn) appendBatch(commands []command, t Transfer, b Batch) ([]command, batchPlaces) {
	at := batchPlaces{park: leftOut, note: leftOut}
	onKeys := func(args command) int {
		if t.Access == AsImporter {
			commands = append(commands, command{"ASKING"})
		}
		commands = append(commands, args)
		return len(commands) - 1
	}
	for _, args := range forEachKey(command{"PTTL", nil}, 1, b.Tail(t.Sample)) {
		at.samples = append(at.samples, onKeys(args))
	}
	count := command{"CLUSTER", "COUNTKEYSINSLOT", int(b.Slot())}
	if t.Scripts {
		at.park = onKeys(b.script(t.parkScript(b)))
	}
	commands = append(commands, count, c.migrateCommand(t, b.Keys), count)
	at.migrate = len(commands) - 2
	if t.Scripts && t.Access == AsOwner && TotalBytes(b.Keys) <= LargestNoted {
		at.note = onKeys(b.script(noteKept))
	}
	return commands, at
}

func (c *Conn) outcomeOf(b Batch, at batchPlaces, replies []*redis.Cmd) Outcome {
	before, after := replies[at.migrate-1], replies[at.migrate+1]
	o := Outcome{Err: c.withAddr(replies[at.migrate].Err()), Moved: int64(len(b.Keys)), Left: -1}
	if before.Err() == nil && after.Err() == nil {
		o.Left = integer(after.Val())
		o.Moved = min(max(integer(before.Val())-o.Left, 0), o.Moved)
	}
	for _, i := range at.samples {
		var life Lifetime
		if replies[i].Err() == nil {
			life = lifetimeOf(replies[i])
		}
		o.Sampled = append(o.Sampled, life)
	}
	if at.park != leftOut {
		o.Parked, o.ParkErr = keysNamed(replies[at.park].Val()), c.withAddr(replies[at.park].Err())
	}
	if at.note != leftOut && o.Err != nil {
		o.Kept = keptIn(replies[at.note])
	}
	return o
}

// keptIn is nil for a script that failed or found nothing, which every reader takes for "not known".
func keptIn(reply *redis.Cmd) (kept map[string]Value) {
	for name, payload := range fields(reply.Val()) {
		if kept == nil {
			kept = map[string]Value{}
		}
		kept[name] = Value{Payload: str(payload)}
	}
	return kept
}

// migrateCommand never has REPLACE: a delayed request must not overwrite a client's later write.
func (c *Conn) migrateCommand(t Transfer, batch []Key) command {
	const mostOptions = 12
	args := make(command, 0, mostOptions+len(batch))
	args = append(args, "MIGRATE", t.To.Host, t.To.Port, "", int(c.db), max(t.Timeout.Milliseconds(), 1))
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

// MissingKey is a name in one of the slots that nobody uses. To MIGRATE it is a write with no effect.
func MissingKey(slots slot.Set) Key { return Key{Name: slots.KeyStarting("ctl-no-such-key-")} }

// AwaitWrites returns once the node accepts a write in one of the slots.
func (c *Conn) AwaitWrites(ctx context.Context, t Transfer, slots slot.Set) error {
	ctx, cancel := c.outlasting(ctx, t, 1)
	defer cancel()
	return c.do(ctx, c.migrateCommand(t, []Key{MissingKey(slots)})...).Err()
}

// outlasting lets the source's timeouts fire first, or ctl would give up on a transfer that is going well.
func (c *Conn) outlasting(ctx context.Context, t Transfer, calls int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(2*calls)*t.Timeout+c.pool.ConnectTimeout)
}

// Rehearse proves that the node can reach a target, log in and restore, without changing either.
// It offers a copy of key, whose slot the target must neither own nor import, and expects MOVED.
func (c *Conn) Rehearse(ctx context.Context, t Transfer, key Key) error {
	t.copy = true
	ctx, cancel := c.outlasting(ctx, t, 1)
	defer cancel()
	if err := c.do(ctx, c.migrateCommand(t, []Key{key})...).Err(); !replyIs(err, "MOVED", "CLUSTERDOWN") {
		return err
	}
	return nil
}
