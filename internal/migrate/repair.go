package migrate

import (
	"context"

	"github.com/ctl/ctl/internal/migrate/classic"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// informImporters tells nodes who owns the slots that they import. Redis ignores gossip about
// those, so after a source's failover its target credits the old primary, and stops serving
// if that one is dead. Naming another node leaves the mark and the keys alone.
func (r *run) informImporters(ctx context.Context, snap *topology.Snapshot, slots slot.Set) error {
	for _, importer := range snap.LivePrimaries() {
		importing := slot.KeysOf(importer.Importing).Intersect(slots).Minus(importer.Slots)
		for _, owner := range snap.LivePrimaries() {
			missed := importing.Intersect(owner.Slots).Minus(importer.View.SlotsOf(owner.ID))
			if err := classic.NewMarker(ctx, r.shared, 0).Set(importer, missed, node.OwnedBy, owner.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleOwners leaves each slot with one claim. No key is deleted: a node drops keys only when
// gossip takes a slot that it still claims, and here the losers give up their claims first.
func (r *run) settleOwners(ctx context.Context, snap *topology.Snapshot, repairs plan.Repairs) error {
	uncancelled := context.WithoutCancel(ctx)
	var owners []topology.NodeID
	for _, m := range repairs.Disown {
		loser := snap.Node(m.From)
		if err := r.shared.Cluster.To(loser).DelSlots(uncancelled, m.Slots); err != nil {
			return err
		}
		if err := classic.NewMarker(ctx, r.shared, 0).Set(loser, m.Slots, node.OwnedBy, m.To); err != nil {
			return err
		}
		owners = append(owners, m.To)
	}
	for _, h := range repairs.Adopt {
		if err := r.adopt(uncancelled, snap.Node(h.Node), h.Slots); err != nil {
			return err
		}
		owners = append(owners, h.Node)
	}
	agreement := topology.Among(owners...)
	agreement.Ignore = snap.Open().Union(slot.All().Minus(r.goal.Scope))
	return r.agree(ctx, agreement, nil)
}

func (r *run) adopt(ctx context.Context, n *topology.Node, slots slot.Set) error {
	conn := r.shared.Cluster.To(n)
	status, err := conn.Status(ctx)
	if err != nil {
		return err
	}
	// The new epoch comes first: a claim under the old one could be overruled by a node that still
	// credits the slots to their last owner, and the adopter would then delete its keys.
	if err := conn.BumpEpoch(ctx); err != nil {
		return err
	}
	var credited slot.Set
	for _, m := range status.View.Members {
		credited = credited.Union(m.Slots)
	}
	// SETSLOT also ends a mark, on replicas too, but takes one slot at a time.
	marked := slots.Intersect(n.Marked())
	if err := classic.NewMarker(ctx, r.shared, 0).Set(n, marked, node.OwnedBy, n.ID); err != nil {
		return err
	}
	if err := conn.DelSlots(ctx, slots.Minus(marked).Intersect(credited)); err != nil {
		return err
	}
	return conn.AddSlots(ctx, slots.Minus(marked))
}

// unmark clears marks, but never on a node that holds keys of a slot that it does not own.
func (r *run) unmark(ctx context.Context, snap *topology.Snapshot, holdings []plan.Holding) error {
	uncancelled := context.WithoutCancel(ctx)
	for _, h := range holdings {
		n := snap.Node(h.Node)
		// Valkey clears its replicas' marks too. Promoted with neither the mark nor the slot, one deletes the keys.
		for _, replica := range snap.LiveReplicasOf(n.ID) {
			unheard := h.Slots.Intersect(n.Slots).Intersect(slot.KeysOf(replica.Importing)).Minus(replica.View.SlotsOf(n.ID))
			if !unheard.Empty() {
				return schedule.Passingf("replica %s has not yet learned that %s owns %s", replica, n, unheard.Phrase())
			}
		}
		vitals, err := r.shared.Cluster.To(n).Vitals(uncancelled)
		if err != nil {
			return err
		}
		counts, err := r.shared.Cluster.To(n).CountEverywhere(uncancelled, vitals.Keys.DBs(), h.Slots.Minus(n.Slots))
		if err != nil {
			return err
		}
		if len(counts) > 0 {
			return schedule.Passingf("%s has new keys in %s", n, slot.KeysOf(counts).Phrase())
		}
		if err := classic.NewMarker(ctx, r.shared, 0).Set(n, h.Slots, node.Stable, ""); err != nil {
			return err
		}
	}
	return nil
}

// gather takes one gathering at a time, since two nodes that send each other keys block each other.
func (r *run) gather(ctx context.Context, snap *topology.Snapshot, gatherings []plan.Gathering) error {
	for _, g := range gatherings {
		if err := r.barrier(ctx, snap, []topology.NodeID{g.From, g.To, g.Owner}); err != nil {
			return err
		}
		deal := classic.Gather
		if g.Stale {
			deal = classic.Discard
		}
		if err := deal(ctx, r.shared, snap, g); err != nil {
			return err
		}
	}
	return nil
}
