package ensure

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

// state is the listed nodes, and the cluster that some of them are in.
type state struct {
	listed []*topology.Node
	// snap has the members and the listed nodes. It is nil if there is no cluster yet.
	snap     *topology.Snapshot
	unjoined []topology.NodeID
}

func (o *Operation) observe(ctx context.Context, s *operation.Session, isFirst bool) (st state, err error) {
	if !isFirst { // a node that has been given a primary may be loading its data
		_, _ = s.Cluster.Await(ctx, discover.Views, s.Wait, func(snap *topology.Snapshot) error { return admin.Loaded(snap, topology.IDs(snap.Nodes)...) })
	}
	if st.listed, err = s.Examine(ctx, o.Addrs...); failure.KindOf(err) == failure.Unreachable {
		next := failure.AdviceOf(err)
		next.Text += "; every listed node must answer, so leave out one that is gone for good"
		return st, failure.Unreachable.Errorf("%w", err).Advise(next)
	} else if err != nil {
		return st, err
	}
	if err := create.RequireDistinct(topology.NewSnapshot(st.listed), st.listed); err != nil {
		return st, err
	}
	member := memberAmong(st.listed)
	if member == nil {
		return st, nil
	}
	if s.Unformed {
		if err := s.Enter(ctx, member); err != nil {
			return st, err
		}
	}
	members, err := awaitQuiet(ctx, s)
	if err != nil {
		return st, err
	}
	if err := cmp.Or(requireOneCluster(members, st.listed), s.Mover().RequireStill(ctx, members)); err != nil {
		return st, err
	}
	st.snap = withNewcomers(members, st.listed)
	for _, n := range st.snap.Live() {
		isStranger := func(o *topology.Node) bool { return !o.View.Knows(n.ID) && o.ID != n.ID }
		if slices.ContainsFunc(members.Live(), isStranger) {
			st.unjoined = append(st.unjoined, n.ID)
		}
	}
	return st, s.Zones.Apply(st.snap)
}

// memberAmong finds a node whose cluster is past being created: it has all slots, keys, or nodes
// that are not listed. An owner of slots is the surest to be a member still.
func memberAmong(listed []*topology.Node) (member *topology.Node) {
	ids := topology.IDs(listed)
	for _, n := range listed {
		var slots slot.Set
		hasOthers := false
		for _, m := range n.View.Members {
			slots, hasOthers = slots.Union(m.Slots), hasOthers || (!m.Has(topology.FlagHandshake) && !slices.Contains(ids, m.ID))
		}
		isInUse := !slots.Empty() && (hasOthers || (n.Keys.Total() > 0 && len(n.View.Members) > 1))
		if (slots.Len() == slot.Count || isInUse) && (member == nil || (member.Slots.Empty() && !n.Slots.Empty())) {
			member = n
		}
	}
	return member
}

// awaitQuiet gives the cluster time for what it does by itself: electing a replica, and deleting
// the keys that an atomic migration has copied. The plan refuses what is left.
func awaitQuiet(ctx context.Context, s *operation.Session) (*topology.Snapshot, error) {
	snap, err := s.Cluster.Await(ctx, s.Mover().Depth(), s.Wait, func(snap *topology.Snapshot) (err error) {
		for _, n := range snap.Primaries() {
			switch {
			case !n.Live() && !n.Slots.Empty() && slices.ContainsFunc(snap.LiveReplicasOf(n.ID), (*topology.Node).HasTrustedCopy) && !snap.OutOfReach(n):
				err = fmt.Errorf("no replica has yet taken over from %s", n)
			case n.Live() && n.Slots.Empty() && n.Keys.Total() > 0 && n.Marked().Empty() && len(n.PastJobs) > 0:
				err = fmt.Errorf("%s still holds keys", n)
			}
		}
		if err != nil {
			s.Events.Waiting(err)
		}
		return err
	})
	if snap != nil && ctx.Err() == nil && failure.KindOf(err) == failure.Incomplete {
		return snap, nil
	}
	return snap, err
}
