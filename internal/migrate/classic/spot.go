package classic

import (
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/server/node"
)

// A spot check looks for a trip's keys on the target as soon as they have been sent. Both ends are
// read right around it, so that only what clients did in that moment can excuse a missing key.

// spotKeys is how many keys of a batch are looked for.
const spotKeys = 256

// beginSpot returns the target's reading if the trip is to be checked, and otherwise nil.
func (c *copier) beginSpot(transfer *node.Transfer) (*node.Reading, error) {
	if !c.sourceWins() || !c.shared.Spots.IsDue() {
		return nil, nil
	}
	transfer.Sample, transfer.Bracket = spotKeys, true
	before, err := c.pair.TargetConn.Read(c.pair.Uncancelled)
	return &before, err
}

func (c *copier) endSpot(before *node.Reading, t trip, sent node.Sent) error {
	if before == nil {
		return nil
	}
	ctx, start := c.pair.Uncancelled, time.Now()
	keys, moved := lastingKeys(t, sent.Outcomes)
	if len(keys) == 0 {
		return nil
	}
	found, err := c.pair.TargetConn.DB(t.db).LifetimesAs(ctx, node.AsImporter, keys)
	if err != nil {
		return err
	}
	var missing []node.Key
	for i, life := range found {
		if !life.Exists {
			missing = append(missing, keys[i])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	after, err := c.pair.TargetConn.Mark(ctx)
	if err != nil {
		return err
	}
	source := sent.After.Mark(ctx).Without(parking(sent.Outcomes).Plus(continuity.Own{Changes: moved})).Since(sent.Before.Mark(ctx))
	target := after.Since(before.Mark(ctx))
	undisturbed := target.Unbroken() && after.Continues(c.pair.TargetStatus.Mark) && time.Since(start) < lasting/2
	if !undisturbed || int64(len(missing)) <= ledger.SpotExcuse(source.Activity, target.Activity, int64(len(keys))) {
		return nil
	}
	bySlot := map[slot.Slot][]string{}
	for _, k := range missing {
		bySlot[slot.ForKey(k.Name)] = append(bySlot[slot.ForKey(k.Name)], k.Name)
	}
	for s, names := range bySlot {
		c.shared.Ledger.Drop(s, names)
	}
	return pair.ErrKeysDropped
}

// lasting is the least time to live of a key that is looked for.
const lasting = 30 * time.Second

// lastingKeys is the sampled keys that were sent and cannot have expired, and counts all that were sent.
func lastingKeys(t trip, outcomes []node.Outcome) (keys []node.Key, moved int64) {
	for i, o := range outcomes {
		moved += o.Moved
		sampled := t.batches[i].Tail(len(o.Sampled))
		for j, life := range o.Sampled {
			expiresSoon := life.TTL != 0 && life.TTL < node.TTL(lasting.Milliseconds())
			if o.Err == nil && life.Exists && !expiresSoon {
				keys = append(keys, sampled[j])
			}
		}
	}
	return keys, moved
}
