package destination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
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
	// Start is the cluster before anything was sent, against which errors are counted. It may be nil.
	Start *topology.Snapshot
	// Patience is how long a replica may stay away, not counting the time to copy its data again.
	Patience time.Duration
	Waiting  func(reason error)
}

// Await returns once the replica follows the primary, has all of its stream up to the given point,
// and knows that the primary owns the slots. Anything else, silence included, is waited for, and at
// the deadline is a ReplicaError.
func (w Watcher) Await(ctx context.Context, primary, replica *topology.Node, upTo topology.Vitals, owned slot.Set) (node.Status, error) {
	return w.await(ctx, primary, replica, upTo, owned, required)
}

// KeepPace is Await for a replica that only must not be left behind. One that is out of touch, or
// follows another node, is not waited for.
func (w Watcher) KeepPace(ctx context.Context, primary, replica *topology.Node, upTo topology.Vitals) (node.Status, error) {
	return w.await(ctx, primary, replica, upTo, slot.Set{}, optional)
}

// need is whether a replica has to have the writes.
type need bool

const (
	required need = true
	optional need = false
)

func (w Watcher) await(ctx context.Context, primary, replica *topology.Node, upTo topology.Vitals, owned slot.Set, need need) (status node.Status, err error) {
	const slowestSync = 8 << 20 // bytes a second
	limit := w.Patience + time.Duration(upTo.Memory.Data/slowestSync)*time.Second
	var final error
	err = wait.Poll(ctx, limit, func() error {
		var err error
		status, err = w.status(ctx, replica)
		why, changed := whyBehind(status, err, primary, upTo.Replication, owned)
		outOfTouch := changed || (err == nil && !status.Replication.LinkUp) || (err != nil && !node.IsTimeout(err))
		switch {
		case need == optional && (why == "" || outOfTouch):
			return nil
		case need == optional && err != nil:
			final = w.requireNotFailed(ctx, primary, replica)
		case changed:
			final = fmt.Errorf("%w: %s no longer follows %s", ErrShardChanged, replica, primary)
		case why == "":
			final = w.requireNoneDropped(replica, status.Mark)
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

// requireNotFailed ends the wait for a silent replica once its primary has given up on it.
func (w Watcher) requireNotFailed(ctx context.Context, primary, replica *topology.Node) error {
	status, err := w.status(ctx, primary)
	if err == nil && (!status.View.Knows(replica.ID) || status.View.Member(replica.ID).Failing()) {
		return fmt.Errorf("%w: replica %s has failed", ErrShardChanged, replica)
	}
	return err
}

// requireNoneDropped catches a replica that drops what it is sent, while its offset advances.
func (w Watcher) requireNoneDropped(replica *topology.Node, now continuity.Mark) error {
	if w.Start == nil {
		return nil
	}
	before := now.Birth()
	if was := w.Start.Node(replica.ID); was != nil && was.RunID == now.RunID {
		before = continuity.Of(was)
	}
	if evicted := now.Since(before).Evicted; evicted > 0 && !now.Memory.IsCache {
		return &ReplicaError{replica, "has evicted " + text.Count(evicted, "key")}
	}
	// Valkey replicates SETSLOT, which can fail on a replica whose view is behind, and carries no key.
	const setSlot = "cluster|setslot"
	harmless := now.Calls[setSlot].Failed() - before.Calls[setSlot].Failed()
	if rejected := now.Rejected - before.Rejected - harmless; rejected > 0 {
		return &ReplicaError{replica, fmt.Sprintf("has rejected %s from its primary, as its log shows", text.Count(rejected, "command"))}
	}
	return nil
}

func (w Watcher) status(ctx context.Context, n *topology.Node) (node.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Pool.ConnectTimeout)
	defer cancel()
	return w.Pool.To(n).Status(ctx)
}
