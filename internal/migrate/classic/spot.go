package classic

import (
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
)

// A spot check looks for a trip's keys on the target as soon as they have been sent. Both ends are
// read right around it, so that only what clients did in that moment can excuse a missing key.

// spot is a check that has begun.
type spot struct {
	began  time.Time
	target node.Reading
}

// beginSpot returns nil unless the trip is to be checked.
func (c *copier) beginSpot(transfer *node.Transfer) (*spot, error) {
	if !c.sourceWins() || !c.shared.Spots.IsDue() {
		return nil, nil
	}
	transfer.Sample, transfer.Bracket = pace.SpotKeys, true
	target, err := c.pair.TargetConn.Read(c.pair.Uncancelled)
	return &spot{time.Now(), target}, err
}

func (c *copier) endSpot(before *spot, t trip, sent node.Sent) error {
	if before == nil {
		return nil
	}
	ctx, lasting := c.pair.Uncancelled, time.Since(before.began)+lookTime
	keys, moved := lastingKeys(t, sent.Outcomes, lasting)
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
	target := after.Since(before.target.Mark(ctx))
	undisturbed := target.Unbroken() && after.Continues(c.pair.TargetStatus.Mark) && time.Since(before.began) < lasting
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

// lookTime is how long the look may take. Keys that can expire meanwhile are left out.
const lookTime = time.Second

// lastingKeys is the sampled keys that were sent and cannot have expired, and counts all that were sent.
func lastingKeys(t trip, outcomes []node.Outcome, lasting time.Duration) (keys []node.Key, moved int64) {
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
