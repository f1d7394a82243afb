package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// remove repeats itself for a node that a MEET, already under way at its reset, has brought back with a new id.
func (a Admin) remove(ctx context.Context, snap *topology.Snapshot, steps []plan.Step) error {
	const mostAttempts = 5
	for range mostAttempts {
		err := a.reset(ctx, snap, steps)
		if node.IsUnanswered(err) || errors.Is(err, node.ErrLeaseLapsed) {
			err = a.resetAgain(ctx, snap, steps)
		}
		if err != nil {
			return err
		}
		after, err := a.forget(ctx, steps)
		if err != nil {
			return err
		}
		if snap, steps, err = a.metAgain(ctx, snap, after, steps); err != nil {
			return err
		}
		if len(steps) == 0 {
			return a.relearnPrimaries(ctx, snap)
		}
	}
	return fmt.Errorf("%s keeps joining the cluster again", snap.Name(steps[0].Node))
}

// reset comes before a live node is forgotten, since one that still knows its peers introduces itself to them again.
func (a Admin) reset(ctx context.Context, snap *topology.Snapshot, steps []plan.Step) error {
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
	return nil
}

// resetAgain follows a lost connection. It ends once each node that answered before has a new id.
func (a Admin) resetAgain(ctx context.Context, before *topology.Snapshot, steps []plan.Step) error {
	_, err := a.Cluster.Await(ctx, discover.Views, a.Wait, func(snap *topology.Snapshot) error {
		for _, was := range liveIn(before, steps) {
			// Members drop the address of a node once another id answers there.
			n := snap.Node(was.ID)
			if hasNewID := n == nil || (!n.Live() && (n.Fault.Kind == topology.Replaced || !n.Addr.Known())); !hasNewID {
				return cmp.Or(a.reset(ctx, snap, steps), fmt.Errorf("%s has not been reset", n))
			}
		}
		return nil
	})
	return err
}

// liveIn is the steps' nodes that answer under their old ids.
func liveIn(snap *topology.Snapshot, steps []plan.Step) []*topology.Node {
	return snap.Where(func(n *topology.Node) bool {
		return n.Live() && slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Node == n.ID })
	})
}

func (a Admin) forget(ctx context.Context, steps []plan.Step) (*topology.Snapshot, error) {
	return a.Cluster.Await(ctx, discover.Views, a.Wait, func(snap *topology.Snapshot) error {
		if back := liveIn(snap, steps); len(back) > 0 { // it was silent when its turn came
			return cmp.Or(a.reset(ctx, snap, steps), fmt.Errorf("%s has not been reset", back[0]))
		}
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
}

// metAgain lets handshakes end, and returns the steps that remove any reset node which is a member once more.
func (a Admin) metAgain(ctx context.Context, before, after *topology.Snapshot, done []plan.Step) (_ *topology.Snapshot, again []plan.Step, err error) {
	// A node that answers completes a handshake in a moment. One that lasts is with some other address.
	const longestHandshake = 3 * time.Second
	wasReset := liveIn(before, done)
	if len(wasReset) > 0 && noHandshake(after) != nil {
		if after, err = a.Cluster.Await(ctx, discover.Views, longestHandshake, noHandshake); err != nil && !errors.Is(err, errHandshake) {
			return nil, nil, err
		}
	}
	for _, n := range after.Live() {
		if before.Node(n.ID) == nil && slices.ContainsFunc(wasReset, func(old *topology.Node) bool { return old.Dial == n.Dial || old.Addr == n.Addr }) {
			again = append(again, plan.Step{Action: plan.Remove, Node: n.ID})
		}
	}
	return after, again, nil
}

var errHandshake = errors.New("a handshake is under way")

func noHandshake(snap *topology.Snapshot) error {
	for _, n := range snap.Live() {
		if slices.ContainsFunc(n.View.Members, func(m *topology.Member) bool { return m.Has(topology.FlagHandshake) }) {
			return errHandshake
		}
	}
	return nil
}

// relearnPrimaries is needed because a member that forgets a primary also forgets whom that primary's former replicas follow.
func (a Admin) relearnPrimaries(ctx context.Context, after *topology.Snapshot) error {
	unsure := after.Where(func(n *topology.Node) bool {
		return n.InSync() && slices.ContainsFunc(after.Live(), func(o *topology.Node) bool { return o.View.Sees(n) && o.View.Member(n.ID).Primary == "" })
	})
	if len(unsure) == 0 {
		return nil
	}
	return a.Agree(ctx, topology.Among(topology.IDs(unsure)...), nil)
}
