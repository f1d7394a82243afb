package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Stage is how far a copy in pieces has come.
type Stage string

// The stages.
const (
	Copying   Stage = "copying"   // the copies have temporary names
	Renamed   Stage = "renamed"   // they have their real names, and only the source knows whether they count
	Committed Stage = "committed" // they are the keys
)

// Staging is the record of one attempt to copy a slot's big keys. It is a key on the target, the
// first to be written and the last to be removed, so that any later run can settle the attempt.
type Staging struct {
	Slot  slot.Slot `json:"-"`
	Token string    `json:"token"` // tells this attempt from any other
	Stage Stage     `json:"stage"`
	Names [][]byte  `json:"names"`
}

// stagingLife is long because a server may free an expired key while its clients wait. A later
// run removes a copy with UNLINK, which does not hold them.
const stagingLife = 24 * time.Hour

var slotTags = sync.OnceValue(func() *[slot.Count]string {
	var tags [slot.Count]string
	for i, found := 0, 0; found < slot.Count; i++ {
		if tag := strconv.Itoa(i); tags[slot.ForKey(tag)] == "" {
			tags[slot.ForKey(tag)], found = tag, found+1
		}
	}
	return &tags
})

func stagingName(s slot.Slot, part string) string {
	return "ctl-pieces:{" + slotTags()[s] + "}:" + part
}

func (s Staging) record() string  { return stagingName(s.Slot, "record") }
func (s Staging) receipt() string { return stagingName(s.Slot, "receipt") }
func (s Staging) temporary(i int) string {
	return stagingName(s.Slot, s.Token+":"+strconv.Itoa(i))
}

// Keys is the big keys that it copies.
func (s Staging) Keys() (keys []Key) {
	for _, name := range s.Names {
		keys = append(keys, Key{Name: string(name)})
	}
	return keys
}

func (s Staging) encoded() string {
	encoded, _ := json.Marshal(s) // it has only strings
	return string(encoded)
}

// asImporter runs one command in a slot that the node is importing.
func (c *Conn) asImporter(ctx context.Context, args command) (*redis.Cmd, error) {
	replies, err := c.sendAll(ctx, []command{{"ASKING"}, args})
	if err != nil {
		return nil, err
	}
	return replies[1], nil
}

// SaveStaging writes the record, which outlasts the copies.
func (c *Conn) SaveStaging(ctx context.Context, s Staging) error {
	args := command{"SET", s.record(), s.encoded(), "XX"}
	if s.Stage == Copying {
		args = command{"SET", s.record(), s.encoded(), "PX", (2 * stagingLife).Milliseconds()}
	}
	_, err := c.asImporter(ctx, args)
	if errors.Is(err, redis.Nil) { // the node has evicted the record, which is about to be removed anyway
		return nil
	}
	return err
}

// Stagings reads the records in slots that the node is importing. Where there are none, it needs
// no command beyond those of any move.
func (c *Conn) Stagings(ctx context.Context, slots slot.Set) (found []Staging, err error) {
	list := slots.List()
	commands := make([]command, len(list))
	for i, s := range list {
		commands[i] = command{"PTTL", Staging{Slot: s}.record()}
	}
	replies, err := c.sendPerKey(ctx, AsImporter, commands)
	if err = cmp.Or(err, c.firstError(replies)); err != nil {
		return nil, err
	}
	for i, reply := range replies {
		if integer(reply.Val()) == gone {
			continue
		}
		s := Staging{Slot: list[i]}
		record, err := c.asImporter(ctx, command{"GET", s.record()})
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(str(record.Val())), &s); err != nil {
			return nil, fmt.Errorf("key %s on %s is not a record of ctl's: %w", s.record(), c.addr, err)
		}
		found = append(found, s)
	}
	return found, nil
}

// IsTemporary reports whether a key has the name of a copy that is not finished.
func IsTemporary(k Key) bool {
	s := Staging{Slot: slot.ForKey(k.Name)}
	return strings.HasPrefix(k.Name, stagingName(s.Slot, "")) && k.Name != s.record() && k.Name != s.receipt()
}

// mostStaged is more keys than an attempt leaves in a slot.
const mostStaged = 256

// DropOrphans removes unfinished copies from slots that the node is importing, and that have no
// record. The node may have evicted that.
func (c *Conn) DropOrphans(ctx context.Context, slots slot.Set) (found bool, err error) {
	lists, err := c.ListKeys(ctx, slots.List(), mostStaged)
	orphans := slices.DeleteFunc(slices.Concat(lists...), func(k Key) bool { return !IsTemporary(k) })
	if err != nil || len(orphans) == 0 {
		return false, err
	}
	return true, c.drop(ctx, orphans)
}

// FindUnrecorded looks for slots whose keys may be finished copies, of which the node has evicted the record.
func (c *Conn) FindUnrecorded(ctx context.Context, n *topology.Node) error {
	if n.Memory.Evicted == 0 || n.Calls["rename"].Ran == 0 {
		return nil
	}
	few := func(s slot.Slot) bool { return n.SlotKeys[s] > 0 && n.SlotKeys[s] <= mostStaged }
	suspects := slot.KeysOf(n.Importing).Filter(few).List()
	if len(suspects) == 0 {
		return nil
	}
	lists, err := c.ListKeys(ctx, suspects, mostStaged)
	if err != nil && !IsUnavailable(err) {
		return err
	}
	for i, s := range suspects {
		isStaged := func(k Key) bool { return strings.HasPrefix(k.Name, stagingName(s, "")) }
		if err != nil || !slices.ContainsFunc(lists[i], isStaged) {
			n.Unrecorded = n.Unrecorded.Union(slot.Of(s))
		}
	}
	return nil
}

// AddPiece extends the copy of the staging's i-th key.
func (c *Conn) AddPiece(ctx context.Context, s Staging, i int, kind KeyType, p Piece) error {
	if p.Members == 0 {
		return nil
	}
	name := s.temporary(i)
	commands := []command{append(command{collections[kind].add, name}, p.words...), {"PEXPIRE", name, stagingLife.Milliseconds()}}
	for at, fields := range p.expiries {
		commands = append(commands, append(command{"HPEXPIREAT", name, at, "FIELDS", len(fields)}, fields...))
	}
	results, err := c.transact(ctx, AsImporter, commands)
	err = c.own.add("pexpire", 1, cmp.Or(err, c.firstRefusal(results)))
	return c.own.add("hpexpireat", len(p.expiries), err)
}

// renameCopies does nothing unless every copy is whole. In a slot that is being imported, RENAME
// needs the new name to exist. The record comes first, since a script that fails is not undone.
const renameCopies = `local r = redis.call
for i = 2, #ARGV, 5 do
  if r(ARGV[i + 2], ARGV[i]) ~= tonumber(ARGV[i + 3]) or r('pttl', ARGV[i + 1]) ~= -2 then return 0 end
end
r('set', KEYS[1], ARGV[1])
for i = 2, #ARGV, 5 do
  local name, ttl = ARGV[i + 1], ARGV[i + 4]
  r('set', name, '')
  r('rename', ARGV[i], name)
  if ttl == '0' then r('persist', name) else r('pexpire', name, ttl) end
end
return 1`

// RenameCopies gives the copies their real names and expiry, and records that, all at once. It
// fails with ErrChanged if a copy does not have the members of its original.
func (c *Conn) RenameCopies(ctx context.Context, s Staging, keys []TypedKey, extents []Extent) error {
	s.Stage = Renamed
	args := command{"EVAL", renameCopies, 1, s.record(), s.encoded()}
	for i, k := range keys {
		args = append(args, s.temporary(i), k.Key.Name, collections[k.Type].count, extents[i].Members, int64(extents[i].TTL.Parked()))
	}
	reply, err := c.asImporter(ctx, args)
	if err == nil && integer(reply.Val()) != 1 {
		return ErrChanged
	}
	for _, extent := range extents {
		expiry := "persist"
		if extent.TTL > 0 {
			expiry = "pexpire"
		}
		err = c.own.add(expiry, 1, err)
	}
	return c.own.add("rename", len(keys), err)
}

// HasCommitted asks the slot's owner, and makes the answer final: the write ends the watch of a
// commit that is still on its way. The receipt outlasts a failover, which the slot's mark does not.
func (c *Conn) HasCommitted(ctx context.Context, s Staging) (bool, error) {
	replies, err := c.send(ctx, []command{{"SET", s.receipt(), "called off", "NX"}, {"GET", s.receipt()}})
	switch {
	case err != nil:
		return false, err
	case str(replies[1].Val()) == s.Token, replyIs(replies[1].Err(), "ASK "): // clients are being sent to the copies
		return true, nil
	case errors.Is(replies[0].Err(), redis.Nil):
		replies = replies[1:]
	}
	return false, c.firstError(replies)
}

// DropTemporaries removes the copies that have not been renamed, after which none can be.
func (c *Conn) DropTemporaries(ctx context.Context, s Staging) error {
	keys := make([]Key, len(s.Names))
	for i := range keys {
		keys[i].Name = s.temporary(i)
	}
	return c.drop(ctx, keys)
}

// DropRenamed removes the copies under their real names.
func (c *Conn) DropRenamed(ctx context.Context, s Staging) error {
	return c.drop(ctx, s.Keys())
}

// DropReceipt removes the receipt from the slot's owner.
func (c *Conn) DropReceipt(ctx context.Context, s Staging) error {
	if err := c.do(ctx, "UNLINK", s.receipt()).Err(); !isMissing(err) {
		return c.own.add("unlink", 1, err)
	}
	return nil
}

// DropStaging removes the record.
func (c *Conn) DropStaging(ctx context.Context, s Staging) error {
	return c.drop(ctx, []Key{{Name: s.record()}})
}

func (c *Conn) drop(ctx context.Context, keys []Key) error {
	return c.own.add("unlink", len(keys), c.DeleteStrays(ctx, keys))
}
