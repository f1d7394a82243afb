package node

import (
	"context"

	"github.com/ctl/ctl/internal/model/slot"
)

// KeyType is what TYPE says of a key. It is empty if the user may not ask.
type KeyType string

// The types that ctl treats in their own way.
const (
	NoKey     KeyType = "none"
	String    KeyType = "string"
	Stream    KeyType = "stream"
	Hash      KeyType = "hash"
	Set       KeyType = "set"
	SortedSet KeyType = "zset"
	List      KeyType = "list"
)

// collections has the commands that count and extend each type that can be copied in pieces. A
// stream is not one, because WATCH does not notice its consumer groups change.
var collections = map[KeyType]struct{ count, add string }{
	Hash: {"HLEN", "HSET"}, Set: {"SCARD", "SADD"}, SortedSet: {"ZCARD", "ZADD"}, List: {"LLEN", "RPUSH"},
}

// HasPieces reports whether a key of this type can be copied in pieces.
func (t KeyType) HasPieces() bool { return collections[t].add != "" }

// IsFlat reports whether a server copies such a value as it is, rather than member by member.
func (t KeyType) IsFlat() bool { return t == String || t == Stream }

// TypedKey is a key with its type.
type TypedKey struct {
	Key  Key
	Type KeyType
}

// Types leaves out the keys that have gone.
func (c *Conn) Types(ctx context.Context, keys []Key) (typed []TypedKey, err error) {
	replies, err := c.send(ctx, forEachKey(command{"TYPE", nil}, 1, keys))
	for i, reply := range replies {
		switch kind, err := KeyType(str(reply.Val())), reply.Err(); {
		case kind == NoKey, isMissing(err):
		case err == nil, IsUnavailable(err):
			typed = append(typed, TypedKey{keys[i], kind})
		default:
			return nil, c.withAddr(err)
		}
	}
	return typed, err
}

// RefusesPieces is the node's objection to a command of a copy in pieces, or empty. It runs none
// of them: a server checks commands as it queues them, and this transaction cannot be executed.
func (c *Conn) RefusesPieces(ctx context.Context, s slot.Slot, fieldExpiry bool) (objection string, err error) {
	k := stagingName(s, "probe")
	commands := []command{
		{"MULTI"}, {"PTTL"}, {"TYPE", k}, {"GET", k}, {"SET", k, 0}, {"RENAME", k, k}, {"PEXPIRE", k, 0}, {"PERSIST", k}, {"UNLINK", k}, {"EVAL", "", 0},
		{"HLEN", k}, {"HSCAN", k, 0}, {"HSET", k, 0, 0}, {"SCARD", k}, {"SSCAN", k, 0}, {"SADD", k, 0},
		{"ZCARD", k}, {"ZRANGE", k, 0, 0}, {"ZADD", k, 0, 0}, {"LLEN", k}, {"LRANGE", k, 0, 0}, {"RPUSH", k, 0},
	}
	if fieldExpiry {
		commands = append(commands, command{"HPEXPIRETIME", k, "FIELDS", 1, 0}, command{"HPEXPIREAT", k, 0, "FIELDS", 1, 0})
	}
	for _, attempt := range [][]command{{{"MULTI"}, {"EXEC"}, {"UNWATCH"}}, append(commands, command{"EXEC"})} {
		replies, err := c.send(ctx, attempt)
		if err != nil {
			return "", err
		}
		for _, reply := range replies {
			if err := reply.Err(); IsUnavailable(err) || IsOutOfMemory(err) {
				return c.withAddr(err).Error(), nil
			}
		}
	}
	return "", nil
}
