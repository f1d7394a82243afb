package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Reply is a server's answer to any command: nil, an int64, a string, or a slice of Replies.
type Reply struct{ value any }

// Lines is the reply as text, with nested arrays flattened.
func (r Reply) Lines() []string {
	switch v := r.value.(type) {
	case nil:
		return []string{"(nil)"}
	case []any:
		var lines []string
		for _, item := range v {
			lines = append(lines, Reply{item}.Lines()...)
		}
		return lines
	default:
		return strings.Split(strings.ReplaceAll(strings.TrimRight(fmt.Sprint(v), "\r\n"), "\r\n", "\n"), "\n")
	}
}

// MarshalJSON keeps the reply's structure.
func (r Reply) MarshalJSON() ([]byte, error) { return json.Marshal(r.value) }

// Call sends a command that the operator typed.
func (c *Conn) Call(ctx context.Context, words []string) (Reply, error) {
	args := make(command, len(words))
	for i, w := range words {
		args[i] = w
	}
	value, err := c.do(ctx, args...).Result()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return Reply{value}, err
}

// Flags is what the server says of a command and of its subcommand, such as "write" or "admin".
func (c *Conn) Flags(ctx context.Context, words []string) (flags []string, err error) {
	args := command{"COMMAND", "INFO", words[0]}
	if len(words) > 1 {
		args = append(args, words[0]+"|"+words[1])
	}
	entries, err := c.do(ctx, args...).Slice()
	const flagsField = 2
	for _, entry := range entries {
		if about := array(entry); len(about) > flagsField {
			for _, flag := range array(about[flagsField]) {
				flags = append(flags, str(flag))
			}
		}
	}
	return flags, err
}
