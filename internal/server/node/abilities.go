package node

import (
	"context"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
)

// CommandKind is what a server says of a command's name.
type CommandKind int

// The kinds.
const (
	Unknown CommandKind = iota // the server lacks it, or has had it renamed
	WritesKeys
	ReadsKeys
	Other
)

// Commands looks the names up.
func (c *Conn) Commands(ctx context.Context, names []string) (map[string]CommandKind, error) {
	args := command{"COMMAND", "INFO"}
	for _, name := range names {
		args = append(args, name)
	}
	entries, err := c.do(ctx, args...).Slice()
	kinds := map[string]CommandKind{}
	for i, entry := range entries[:min(len(entries), len(names))] {
		const flagsField, firstKeyField = 2, 3
		if about := array(entry); len(about) > firstKeyField {
			flags := array(about[flagsField])
			kinds[names[i]] = Other
			if slices.Contains(flags, "readonly") {
				kinds[names[i]] = ReadsKeys
			}
			if slices.Contains(flags, "write") && (integer(about[firstKeyField]) > 0 || slices.Contains(flags, "movablekeys")) {
				kinds[names[i]] = WritesKeys
			}
		}
	}
	return kinds, err
}

// TryWrite sends a write with no effect, in one of the slots if there are any. A redirection says
// nothing about whether the node would have taken it, and is no error.
func (c *Conn) TryWrite(ctx context.Context, owned slot.Set) error {
	if err := c.do(ctx, c.idleWrite(owned)...).Err(); !replyIs(err, "MOVED", "CLUSTERDOWN") {
		return err
	}
	return nil
}

// TakesValueOf finds out whether the node accepts an argument of that size, by sending one.
func (c *Conn) TakesValueOf(ctx context.Context, bytes int64) bool {
	return c.do(ctx, "INFO", strings.Repeat("x", int(bytes))).Err() == nil
}

// RunsTransactions is false if MULTI or EXEC is denied or renamed. It asks on a socket that it then
// closes, which the lack of EXEC would leave inside a transaction.
func (c *Conn) RunsTransactions(ctx context.Context) bool {
	pool := NewPool(c.pool.Options)
	defer pool.Close()
	_, err := pool.At(c.addr, c.hostname).transact(ctx, AsOwner, nil)
	return err == nil
}
