package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

func isLoading(n *topology.Node) bool {
	return n != nil && !n.Live() && n.Fault.Kind == topology.Loading
}

// Loaded is nil when none of the nodes is loading its data.
func Loaded(snap *topology.Snapshot, ids ...topology.NodeID) error {
	for _, id := range ids {
		if isLoading(snap.Node(id)) {
			return fmt.Errorf("%s is still loading its data", snap.Name(id))
		}
	}
	return nil
}

// AwaitLoaded returns a snapshot in which none of the nodes is loading.
func (a Admin) AwaitLoaded(ctx context.Context, depth discover.Depth, ids ...topology.NodeID) (*topology.Snapshot, error) {
	return a.Cluster.Await(ctx, depth, a.Wait, func(snap *topology.Snapshot) error {
		err := Loaded(snap, ids...)
		if err != nil {
			a.Waiting(err)
		}
		return err
	})
}

// onceLoaded repeats a command that a node turns away because it has begun to load.
func (a Admin) onceLoaded(ctx context.Context, send func() error) (err error) {
	stopped := wait.Poll(ctx, a.Wait, func() error {
		if err = send(); node.IsLoading(err) {
			return err
		}
		return nil
	})
	return cmp.Or(stopped, err)
}
