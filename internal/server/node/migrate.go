package node

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Transfer is where and how MIGRATE sends keys.
type Transfer struct {
	To      topology.PeerAddr
	Timeout time.Duration // for each read or write that the source makes
	Replace bool
	Note    bool // fill in Outcome.Kept
	copy    bool
}

// Batch is the keys of one MIGRATE, which must share a slot.
type Batch struct {
	Keys []Key
	Last bool // the slot has no others in this database
}

// Outcome is how one MIGRATE ended. After an error, any of its keys may have moved.
type Outcome struct {
	Err error
	// Kept is the values of the keys that stayed, as they stood then. It is nil if the server did not say.
	Kept map[string]Value
}

// MayHaveMoved is false only if the source certainly still has every key of the batch.
func (o Outcome) MayHaveMoved(b Batch) bool {
	switch {
	case replyIs(o.Err, "IOERR error or timeout reading", "MOVED", "CLUSTERDOWN") && o.Kept[b.Keys[0].Name].Exists():
		return false // a target takes keys in order, and takes none after such an answer
	case o.Err == nil, isFromTarget(o.Err), replyIs(o.Err, "IOERR error or timeout reading"):
		return true
	}
	return false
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
func (c *Conn) Migrate(ctx context.Context, t Transfer, batches ...Batch) ([]Outcome, error) {
	var commands []command
	noted := func(b Batch) bool { return t.Note && TotalBytes(b.Keys) <= LargestNoted }
	for _, b := range batches {
		if commands = append(commands, c.migrateCommand(t, b.Keys)); noted(b) {
			note := command{"EVAL", noteKept, 0}
			if !b.Last {
				note = withKeys(note, b.Keys)
			}
			commands = append(commands, append(note, int(slot.ForKey(b.Keys[0].Name))))
		}
	}
	ctx, cancel := c.outlasting(ctx, t, len(batches))
	defer cancel()
	replies, err := c.send(ctx, commands)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(batches))
	for i, b := range batches {
		if outcomes[i].Err, replies = c.withAddr(replies[0].Err()), replies[1:]; !noted(b) {
			continue
		}
		// A refused EVAL leaves Kept nil, which every reader takes for "not known".
		if kept := fields(replies[0].Val()); len(kept) > 0 {
			outcomes[i].Kept = map[string]Value{}
			for name, payload := range kept {
				outcomes[i].Kept[name] = Value{Payload: str(payload)}
			}
		}
		replies = replies[1:]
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

// MissingKey is a name in one of the slots that nobody uses. To MIGRATE it is a write with no effect.
func MissingKey(slots slot.Set) Key { return Key{Name: slots.KeyStarting("ctl-no-such-key-")} }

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
	outcomes, err := c.Migrate(ctx, t, Batch{Keys: []Key{key}})
	if err != nil || replyIs(outcomes[0].Err, "MOVED", "CLUSTERDOWN") {
		return err
	}
	return outcomes[0].Err
}
