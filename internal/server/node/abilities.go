package node

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// CommandKind is what a server says of a command's name.
type CommandKind int

// The kinds.
const (
	Unknown CommandKind = iota // the server lacks it, or has had it renamed
	WritesKeys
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
	probe := c.migrateCommand(Transfer{To: topology.UnusedPeerAddr(c.addr), copy: true}, nil)
	if !owned.Empty() {
		probe = c.idleWrite(owned)
	}
	if err := c.do(ctx, probe...).Err(); !replyIs(err, "MOVED", "CLUSTERDOWN") {
		return err
	}
	return nil
}

// User is how an ACL user logs in. The zero User does not exist.
type User struct {
	Enabled, NoPassword bool
	Passwords           []string // digests
}

// User reads an ACL user.
func (c *Conn) User(ctx context.Context, name string) (User, error) {
	reply := c.do(ctx, "ACL", "GETUSER", name)
	if errors.Is(reply.Err(), redis.Nil) {
		return User{}, nil
	}
	about := fields(reply.Val())
	user := User{Enabled: slices.Contains(array(about["flags"]), "on"), NoPassword: slices.Contains(array(about["flags"]), "nopass")}
	for _, digest := range array(about["passwords"]) {
		user.Passwords = append(user.Passwords, str(digest))
	}
	return user, reply.Err()
}

// LacksUser is for a user who may not read others, but may ask what they are allowed. Any
// other error is no evidence, and no key depends on the answer.
func (c *Conn) LacksUser(ctx context.Context, name string) bool {
	return replyIs(c.do(ctx, "ACL", "DRYRUN", name, "PING").Err(), "ERR User '")
}

// TakesValueOf finds out whether the node accepts an argument of that size, by sending one.
func (c *Conn) TakesValueOf(ctx context.Context, bytes int64) bool {
	return c.do(ctx, "INFO", strings.Repeat("x", int(bytes))).Err() == nil
}
