package classic

import (
	"cmp"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// unconfirmedBatch is a batch whose MIGRATE lost its target, and what its keys held then.
type unconfirmedBatch struct {
	keys []node.Key
	kept map[string]node.Value
}

// resolveUnconfirmed follows MIGRATEs that lost their target. The source keeps the keys, but a target
// that was only frozen stores them too when it wakes. If a client deletes one on the source
// meanwhile, that stale copy would bring it back. So this waits for the target, and removes each
// copy that is exactly the value of a key that has since been deleted.
func (c *copier) resolveUnconfirmed(db topology.DB, batches []unconfirmedBatch) error {
	src := c.pair.SourceConn.DB(db)
	for i, d := range batches {
		// Without the right to EVAL, the values are from a moment later.
		if d.kept == nil && node.TotalBytes(d.keys) <= node.LargestNoted {
			values, err := src.Dump(c.pair.Uncancelled, node.AsOwner, d.keys)
			if err != nil {
				return err
			}
			batches[i].kept = map[string]node.Value{}
			for j, key := range d.keys {
				batches[i].kept[key.Name] = values[j]
			}
		}
	}
	calls, err := src.MigrateCalls(c.pair.Uncancelled)
	if err != nil {
		return err
	}
	if err := c.awaitTarget(); err != nil {
		return err
	}
	// After anyone else's MIGRATE, or a restart, a key missing from the source may not be a deleted one.
	if now, err := src.MigrateCalls(c.pair.Uncancelled); err != nil || now != calls {
		return cmp.Or(err, schedule.Passingf("%s has restarted, or run another MIGRATE", c.pair.Source))
	}
	for _, d := range batches {
		if err := c.resolveBatch(db, d); err != nil {
			return err
		}
	}
	return nil
}

// noteUnresolved is all that can be done without the target. No key is lost, as the source kept them.
func (c *copier) noteUnresolved(batches []unconfirmedBatch, why error) {
	for _, d := range batches {
		c.shared.Events.Notice(event.BatchInDoubt.Noticef("cannot tell whether %s stored %s of slot %d (%s); if it did, any that clients delete in the next moments may come back",
			c.pair.Target, text.Count(len(d.keys), "key"), slot.ForKey(d.keys[0].Name), why))
	}
}

func (c *copier) resolveBatch(db topology.DB, d unconfirmedBatch) error {
	for _, key := range d.keys {
		if d.kept != nil && !d.kept[key.Name].Exists() {
			continue // it moved before the cut
		}
		transfer := c.transferFor(1, key.Bytes)
		transfer.Replace = true
		moved, err := c.pair.SourceConn.DB(db).MigrateOne(c.pair.Uncancelled, transfer, key)
		if moved || node.IsUnanswered(err) {
			c.shared.Ledger.Sending(slot.Of(slot.ForKey(key.Name)), c.pair.Target.ID, c.pair.TargetStatus.Vitals)
		}
		switch {
		case err != nil:
			return err
		case moved:
			c.shared.Tracker.Moved(slot.ForKey(key.Name), 1, key.Bytes)
		case d.kept == nil:
			c.shared.Events.Notice(event.BatchInDoubt.Noticef("key %s disappeared from the source after its MIGRATE was cut off; if a client deleted it, it may have come back on the target", text.Key(key.Name)))
		default:
			if err := c.removeStale(db, key, d.kept[key.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitTarget returns once a frozen target answers, or the cluster has given up on it.
func (c *copier) awaitTarget() error {
	for start := time.Now(); ; { // each turn takes a timeout
		err := c.pair.ReadTarget(c.pair.Uncancelled)
		if err == nil {
			return wait.Sleep(c.pair.Uncancelled, 20*time.Millisecond) // for it to work through what it was sent
		}
		if !node.IsTimeout(err) || time.Since(start) > c.shared.Patience || c.pair.ReadSource(c.pair.Uncancelled) != nil {
			return err
		}
		if m := c.pair.SourceStatus.View.Member(c.pair.Target.ID); m == nil || m.Has(topology.FlagFailed) {
			return err
		}
		c.shared.Events.Waiting(err)
	}
}

func (c *copier) removeStale(db topology.DB, key node.Key, stale node.Value) error {
	err := c.pair.TargetConn.DB(db).DeleteIf(c.pair.Uncancelled, node.AsImporter, []node.Key{key}, func(values []node.Value) ([]node.Key, error) {
		if !values[0].Same(stale) {
			return nil, nil // absent, or a client has written it again
		}
		return []node.Key{key}, c.shared.Rescue.Save(c.pair.Target, db, []rescue.Key{{Name: key.Name, Value: values[0]}})
	})
	if errors.Is(err, node.ErrChanged) {
		return nil // a client has just written it, so it is live
	}
	return err
}
