package destination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// ReplicaError is a replica that cannot be counted on to have what its primary was sent.
type ReplicaError struct {
	Replica *topology.Node
	Why     string
}

func (e *ReplicaError) Error() string { return fmt.Sprintf("replica %s %s", e.Replica, e.Why) }

// ErrShardChanged means that the nodes no longer have the roles that the caller took them to have.
var ErrShardChanged = errors.New("the shard's roles have changed")

// Watcher waits for replicas.
type Watcher struct {
	Pool *node.Pool
	// Start is the cluster before anything was sent, against which errors are counted.
	Start *topology.Snapshot
	// Patience is how long a replica may stay away, not counting the time to copy its data again.
	Patience time.Duration
	Waiting  func(reason error)
}

// Await returns once the replica follows the primary, has all of its stream up to the given point,
// and knows that the primary owns the slots. Anything else, silence included, is waited for, and at
// the deadline is a ReplicaError.
func (w Watcher) Await(ctx context.Context, primary, replica *topology.Node, upTo topology.Vitals, owned slot.Set) (status node.Status, err error) {
	const slowestSync = 8 << 20 // bytes a second
	limit := w.Patience + time.Duration(upTo.Memory.Data/slowestSync)*time.Second
	var final error
	err = wait.Poll(ctx, limit, func() error {
		var err error
		status, err = w.status(ctx, replica)
		why, changed := whyBehind(status, err, primary, upTo.Replication, owned)
		switch {
		case changed:
			final = fmt.Errorf("%w: %s no longer follows %s", ErrShardChanged, replica, primary)
		case why == "":
			final = w.requireNoneDropped(ctx, replica, status.Vitals)
		case err != nil || !status.Replication.LinkUp || status.Replication.History != upTo.Replication.History:
			final = w.requireSameShard(ctx, primary, replica, upTo)
		}
		if why == "" || final != nil {
			return nil //nolint:nilerr // it ends the wait, and final is returned below
		}
		w.Waiting(fmt.Errorf("replica %s %s", replica, why))
		return &ReplicaError{replica, fmt.Sprintf("%s, after %s of waiting", why, limit)}
	})
	return status, cmp.Or(final, err)
}

func whyBehind(status node.Status, err error, primary *topology.Node, upTo topology.Replication, owned slot.Set) (why string, changed bool) {
	switch r := status.Replication; {
	case err != nil:
		return "does not answer", false
	case status.View.Me().Primary != primary.ID:
		return "", true
	case !r.LinkUp:
		return "has no link to its primary " + primary.String(), false
	case r.History != upTo.History || r.Offset < upTo.Offset:
		return "lags", false
	case !owned.Minus(status.View.SlotsOf(primary.ID)).Empty():
		return "has not learned of its new slots", false
	}
	return "", false
}

// requireSameShard ends a wait that the primary's own trouble has made pointless.
func (w Watcher) requireSameShard(ctx context.Context, primary, replica *topology.Node, before topology.Vitals) error {
	status, err := w.status(ctx, primary)
	if err == nil && (!status.Replication.IsPrimary || status.Replication.History != before.Replication.History || !status.View.Knows(replica.ID)) {
		return fmt.Errorf("%w: %s is no longer the primary of %s", ErrShardChanged, primary, replica)
	}
	return err
}

// requireNoneDropped catches a replica that drops what it is sent, while its offset advances.
func (w Watcher) requireNoneDropped(ctx context.Context, replica *topology.Node, now topology.Vitals) error {
	before := ledger.Baseline(w.Start, replica.ID, now)
	if evicted := now.Memory.Evicted - before.Memory.Evicted; evicted > 0 && !now.Memory.IsCache {
		return &ReplicaError{replica, "has evicted " + text.Count(evicted, "key")}
	}
	if now.Rejected <= before.Rejected {
		return nil
	}
	facts, err := w.Pool.To(replica).Activity(ctx)
	// Valkey replicates SETSLOT, which can fail on a replica whose view is behind, and carries no key.
	const setSlot = "cluster|setslot"
	if rejected := facts.Rejected - before.Rejected - (facts.Calls[setSlot].Failed - before.Calls[setSlot].Failed); err == nil && rejected > 0 {
		return &ReplicaError{replica, fmt.Sprintf("has rejected %s from its primary, as its log shows", text.Count(rejected, "command"))}
	}
	return err
}

func (w Watcher) status(ctx context.Context, n *topology.Node) (node.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Pool.ConnectTimeout)
	defer cancel()
	return w.Pool.To(n).Status(ctx)
}
