package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// remove resets a live node before it is forgotten, since one that still knows its peers
// introduces itself to them again.
func (a Admin) remove(ctx context.Context, snap *topology.Snapshot, steps []plan.Step) error {
	leaves := func(n *topology.Node) bool {
		return slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Node == n.ID })
	}
	for _, step := range steps {
		n, staying := snap.Node(step.Node), slices.DeleteFunc(snap.LiveReplicasOf(step.Node), leaves)
		switch {
		case n == nil:
		case n.IsPrimary() && !n.Slots.Empty():
			return fmt.Errorf("%s was not removed, because it owns %s", n, n.Slots.Phrase())
		case snap.MayBeOnlyCopy(n):
			return fmt.Errorf("%s was not removed, because its primary has stopped answering", n)
		case len(staying) > 0:
			return fmt.Errorf("%s was not removed, because it is the primary of %s", n, text.List(staying))
		case n.Live():
			if err := a.onceLoaded(ctx, func() error { return a.Cluster.To(n).Reset(ctx) }); err != nil {
				return err
			}
		}
	}
	after, err := a.Cluster.Await(ctx, discover.Views, a.Wait, func(snap *topology.Snapshot) error {
		var pending []error
		for _, step := range steps {
			remembering := snap.Where(func(n *topology.Node) bool { return n.Live() && n.View.Member(step.Node) != nil })
			if len(remembering) > 0 {
				pending = append(pending, fmt.Errorf("node %s is still known to %s", step.Node.Short(), text.List(remembering)))
				pending = append(pending, wait.All(remembering, func(n *topology.Node) error { return a.Cluster.To(n).Forget(ctx, step.Node) })...)
			}
		}
		if len(pending) > 0 {
			a.Waiting(pending[0])
		}
		return errors.Join(pending...)
	})
	if err != nil {
		return err
	}
	// A member that forgets a primary also forgets whom that primary's former replicas follow.
	unsure := after.Where(func(n *topology.Node) bool {
		return n.InSync() && slices.ContainsFunc(after.Live(), func(o *topology.Node) bool { return o.View.Sees(n) && o.View.Member(n.ID).Primary == "" })
	})
	if len(unsure) == 0 {
		return nil
	}
	return a.Agree(ctx, topology.Among(topology.IDs(unsure)...), nil)
}
