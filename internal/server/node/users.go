package node

import (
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
