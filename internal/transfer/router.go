package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// routes is who owned each slot in one snapshot.
type routes struct {
	snap   *topology.Snapshot
	owners *[slot.Count]*topology.Node
}

func routesOf(snap *topology.Snapshot) *routes {
	r := &routes{snap, new([slot.Count]*topology.Node)}
	for _, n := range snap.Owners() {
		for s := range n.Slots.Each() {
			r.owners[s] = n
		}
	}
	return r
}

// router follows failovers and moved slots for all of a transfer's senders. Every slot has an
// owner in its routes.
type router struct {
	cluster  *discover.Cluster
	events   event.Observer
	patience time.Duration
	current  atomic.Pointer[routes]
	reading  sync.Mutex
	moved    movedKeys
}

func newRouter(cluster *discover.Cluster, snap *topology.Snapshot, events event.Observer) *router {
	r := &router{cluster: cluster, events: events, patience: guard.Patience(snap)}
	r.current.Store(routesOf(snap))
	return r
}

// retry repeats attempt, with fresh routes, for as long as its errors may pass.
func (r *router) retry(ctx context.Context, attempt func(*routes) error) error {
	const pause = 50 * time.Millisecond
	var deadline time.Time
	for {
		used := r.current.Load()
		err := attempt(used)
		if !node.IsPassing(err) && !errors.Is(err, destination.ErrShardChanged) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(r.patience)
		} else if time.Now().After(deadline) {
			return err
		}
		r.events.Waiting(err)
		if err := cmp.Or(wait.Sleep(ctx, pause), r.refresh(ctx, used, discover.Views)); err != nil {
			return err
		}
	}
}

// refresh waits until every slot has a live primary, unless another sender has replaced the used routes.
func (r *router) refresh(ctx context.Context, used *routes, depth discover.Depth) error {
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.current.Load() != used {
		return nil
	}
	if err := cmp.Or(context.Cause(ctx), r.cluster.RenewLease(ctx)); err != nil {
		return err
	}
	var lost error
	snap, err := r.cluster.Await(ctx, depth, r.patience, func(snap *topology.Snapshot) error {
		err := cmp.Or(requireOwners(snap), requireOneOwner(snap))
		if err != nil {
			r.events.Waiting(err)
		} else {
			lost = r.moved.requireKept(ctx, r.cluster, snap)
		}
		return err
	})
	if err = cmp.Or(err, lost); err == nil {
		r.current.Store(routesOf(snap))
	}
	return err
}

func requireOneOwner(snap *topology.Snapshot) error {
	if contested := snap.Contested(); !contested.Empty() {
		return fmt.Errorf("two primaries claim %s", contested.Phrase())
	}
	return nil
}
