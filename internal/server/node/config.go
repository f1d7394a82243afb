package node

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/topology"
)

// Settings reads what matches each of the patterns. Passwords come as they are.
func (c *Conn) Settings(ctx context.Context, patterns ...string) ([]topology.Settings, error) {
	var commands []command
	for _, pattern := range patterns {
		commands = append(commands, command{"CONFIG", "GET", pattern}) // 6.2 takes one pattern a call
	}
	replies, err := c.sendAll(ctx, commands)
	if err != nil {
		return nil, err
	}
	matches := make([]topology.Settings, len(replies))
	for i, reply := range replies {
		matches[i] = settingsIn(reply)
	}
	return matches, nil
}

// settingsIn reads the replies of CONFIG GET.
func settingsIn(replies ...*redis.Cmd) topology.Settings {
	settings := topology.Settings{}
	for _, reply := range replies {
		for name, value := range fields(reply.Val()) {
			settings[topology.Setting(name)] = str(value)
		}
	}
	return settings
}

// SetSetting changes a setting until the server restarts.
func (c *Conn) SetSetting(ctx context.Context, name topology.Setting, value string) error {
	return c.do(ctx, "CONFIG", "SET", string(name), value).Err()
}

// SaveSettings rewrites the server's configuration file. saved is false, with no error, if it has none.
func (c *Conn) SaveSettings(ctx context.Context) (saved bool, err error) {
	switch err := c.do(ctx, "CONFIG", "REWRITE").Err(); {
	case replyIs(err, "ERR The server is running without a config file"):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("set, but not saved: %w", err)
	}
	return true, nil
}

// Configure changes a setting and saves it, whatever other nodes do.
func (c *Conn) Configure(ctx context.Context, name topology.Setting, value string) (saved bool, err error) {
	if err := c.SetSetting(ctx, name, value); err != nil {
		return false, err
	}
	return c.SaveSettings(ctx)
}

// changesOwnPassword reports whether a node may want either Password or NextPassword.
func (o Options) changesOwnPassword() bool {
	return o.NextPassword != "" && (o.User == "" || o.User == "default")
}

// logInWithEither takes the place of the client library's login, which knows only one password.
func (c *Conn) logInWithEither(ctx context.Context, socket *redis.Conn) error {
	if !c.pool.changesOwnPassword() {
		return nil
	}
	if c.pool.Password != "" {
		if err := socket.AuthACL(ctx, "default", c.pool.Password).Err(); !isLoginError(err) {
			return err
		}
	}
	return socket.AuthACL(ctx, "default", c.pool.NextPassword).Err()
}
