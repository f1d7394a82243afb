package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/ctl/ctl/internal/model/slot"
)

// Trials are values that are stored for a moment, to see what the server makes of them.

// TrialKey is an unused name in the key's slot.
func TrialKey(k Key) Key {
	return Key{Name: stagingName(slot.ForKey(k.Name), "trial-"+rand.Text()), Bytes: k.Bytes}
}

// DropTrials removes keys that TrialKey named.
func (c *Conn) DropTrials(ctx context.Context, keys []Key) error { return c.drop(ctx, keys) }

// TryPayload has the node load a value that has already expired, so that it stores nothing.
func (c *Conn) TryPayload(ctx context.Context, owned slot.Set, payload string) error {
	outcomes, err := c.Restore(ctx, []Key{MissingKey(owned)}, []Value{{Payload: payload, ExpiresAt: 1}}, Restoring{})
	return cmp.Or(err, errors.Join(outcomes...))
}
