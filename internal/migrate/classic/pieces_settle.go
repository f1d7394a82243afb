package classic

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// settler ends the attempts to copy big keys from a slot's owner to an importing node. Each of its steps
// can be repeated, by this run or a later one.
type settler struct {
	// ends has the owner as its source, and the importer as its target.
	ends *pair.Pair
}

func (c *copier) settler(importer, owner *topology.Node) settler {
	return newSettler(c.pair.Uncancelled, c.shared, c.pair.Snapshot, importer, owner)
}

func newSettler(ctx context.Context, shared *pair.Shared, snap *topology.Snapshot, importer, owner *topology.Node) settler {
	return settler{pair.New(ctx, shared, snap, plan.Move{From: owner.ID, To: importer.ID}, nil)}
}

// settleLeftovers comes before anything else is done with a node's keys in slots that it does
// not own. If it finds any, the round starts again, because the snapshot has counted them.
func (t settler) settleLeftovers(slots slot.Set) error {
	p := t.ends
	if slots = slots.Intersect(slot.KeysOf(p.Target.SlotKeys)).Minus(p.Target.Slots); slots.Empty() {
		return nil
	}
	if err := NewMarker(p.Uncancelled, p.Shared, 0).Set(p.Target, slots.Minus(slot.KeysOf(p.Target.Importing)), node.Importing, p.Source.ID); err != nil {
		return err
	}
	found := false
	const slotsAtOnce = 256
	for list := range slices.Chunk(slots.List(), slotsAtOnce) {
		stagings, err := p.TargetConn.Stagings(p.Uncancelled, slot.Of(list...))
		if err != nil {
			return err
		}
		for _, staging := range stagings {
			p.Shared.Tracker.Open(slot.Of(staging.Slot))
			if _, err := t.settle(staging); err != nil {
				return err
			}
			found = true
		}
		if p.Target.Memory.Evicted > 0 {
			orphans, err := p.TargetConn.DropOrphans(p.Uncancelled, slot.Of(list...))
			if err != nil {
				return err
			}
			found = found || orphans
		}
	}
	if found {
		return schedule.Passingf("%s had an unfinished copy of big keys", p.Target)
	}
	return nil
}

// settle keeps the copies if the owner has dropped the originals, and otherwise removes them.
func (t settler) settle(staging node.Staging) (committed bool, err error) {
	ctx, importer, owner := t.ends.Uncancelled, t.ends.TargetConn, t.ends.SourceConn
	defer func() {
		t.ends.Shared.Ledger.Ran(t.ends.Target, importer.TakeOwnCalls())
		t.ends.Shared.Ledger.Ran(t.ends.Source, owner.TakeOwnCalls())
	}()
	if err := importer.DropTemporaries(ctx, staging); err != nil {
		return false, err
	}
	recorded, err := importer.Stagings(ctx, slot.Of(staging.Slot)) // from here on, its stage cannot change
	if err != nil {
		return false, err
	}
	if len(recorded) > 0 {
		staging = recorded[0]
	}
	if staging.Stage == node.Copying {
		return false, importer.DropStaging(ctx, staging)
	}
	if committed = staging.Stage == node.Committed; !committed {
		if committed, err = owner.HasCommitted(ctx, staging); err != nil {
			return false, err
		}
	}
	if committed {
		staging.Stage = node.Committed
		err = importer.SaveStaging(ctx, staging)
	} else {
		err = importer.DropRenamed(ctx, staging)
	}
	// A replica that was promoted without the outcome would still need the receipt.
	if err == nil {
		err = t.ends.ReadEnds(ctx)
	}
	if err == nil {
		err = owner.DropReceipt(ctx, staging)
	}
	if err == nil {
		err = t.ends.ReadEnds(ctx)
	}
	if err == nil {
		err = importer.DropStaging(ctx, staging)
	}
	return committed, err
}
