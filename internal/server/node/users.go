package node

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/ctl/ctl/internal/model/topology"
)

// readUsers prefers ACL LIST, and falls back on the names of ACL USERS. It is nil if both were denied.
func readUsers(list, names *redis.Cmd) map[string]topology.User {
	users := map[string]topology.User{}
	if lines, err := list.StringSlice(); err == nil {
		for _, line := range lines {
			name, user := topology.ParseUser(line)
			users[name] = user
		}
		return users
	}
	all, err := names.StringSlice()
	if err != nil {
		return nil
	}
	for _, name := range all {
		users[name] = topology.User{}
	}
	return users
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
