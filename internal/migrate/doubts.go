package migrate

import (
	"cmp"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// doubt is a batch whose MIGRATE lost its target, and what its keys held then.
type doubt struct {
	keys []node.Key
	kept map[string]node.Value
}

// resolveDoubts follows MIGRATEs that lost their target. The source keeps the keys, but a target
// that was only frozen stores them too when it wakes. If a client deletes one on the source
// meanwhile, that stale copy would bring it back. So this waits for the target, and removes each
// copy that is exactly the value of a key that has since been deleted.
func (c *courier) resolveDoubts(db topology.DB, doubts []doubt) error {
	src := c.src.DB(db)
	for i, d := range doubts {
		// Without the right to EVAL, the values are from a moment later.
		if d.kept == nil && node.TotalBytes(d.keys) <= node.LargestNoted {
			values, err := src.Dump(c.steady, node.AsOwner, d.keys)
			if err != nil {
				return err
			}
			doubts[i].kept = map[string]node.Value{}
			for j, key := range d.keys {
				doubts[i].kept[key.Name] = values[j]
			}
		}
	}
	calls, err := src.MigrateCalls(c.steady)
	if err != nil {
		return err
	}
	if err := c.awaitTarget(); err != nil {
		return err
	}
	// After anyone else's MIGRATE, or a restart, a key missing from the source may not be a deleted one.
	if now, err := src.MigrateCalls(c.steady); err != nil || now != calls {
		return cmp.Or(err, passingf("%s has restarted, or run another MIGRATE", c.from))
	}
	for _, d := range doubts {
		if err := c.resolveDoubt(db, d); err != nil {
			return err
		}
	}
	return nil
}

// noteUnresolved is all that can be done without the target. No key is lost, as the source kept them.
func (c *courier) noteUnresolved(doubts []doubt, why error) {
	for _, d := range doubts {
		c.Events.Notice(event.BatchInDoubt.Noticef("cannot tell whether %s stored %s of slot %d (%s); if it did, any that clients delete in the next moments may come back",
			c.to, text.Count(len(d.keys), "key"), slot.ForKey(d.keys[0].Name), why))
	}
}

func (c *courier) resolveDoubt(db topology.DB, d doubt) error {
	for _, key := range d.keys {
		if d.kept != nil && !d.kept[key.Name].Exists() {
			continue // it moved before the cut
		}
		transfer := c.transferFor(1, key.Bytes)
		transfer.Replace = true
		moved, err := c.src.DB(db).MigrateOne(c.steady, transfer, key)
		if moved || node.IsUnanswered(err) {
			c.ledger.Sending(slot.Of(slot.ForKey(key.Name)), c.to.ID, c.target.Vitals)
		}
		switch {
		case err != nil:
			return err
		case moved:
			c.tracker.moved(slot.ForKey(key.Name), 1, key.Bytes)
		case d.kept == nil:
			c.Events.Notice(event.BatchInDoubt.Noticef("key %s left the source while its transfer was in doubt; if a client deleted it, it may be back", text.Key(key.Name)))
		default:
			if err := c.removeStale(db, key, d.kept[key.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitTarget returns once a frozen target answers, or the cluster has given up on it.
func (c *courier) awaitTarget() error {
	for start := time.Now(); ; { // each turn takes a timeout
		err := c.readTarget(c.steady)
		if err == nil {
			return wait.Sleep(c.steady, 20*time.Millisecond) // for it to work through what it was sent
		}
		if !node.IsTimeout(err) || time.Since(start) > c.patience || c.readSource(c.steady) != nil {
			return err
		}
		if m := c.source.View.Member(c.to.ID); m == nil || m.Has(topology.FlagFailed) {
			return err
		}
		c.Events.Waiting(err)
	}
}

func (c *courier) removeStale(db topology.DB, key node.Key, stale node.Value) error {
	err := c.dst.DB(db).DeleteIf(c.steady, node.AsImporter, []node.Key{key}, func(values []node.Value) ([]node.Key, error) {
		if !values[0].Same(stale) {
			return nil, nil // absent, or a client has written it again
		}
		return []node.Key{key}, c.rescue.Save(c.to, db, []rescue.Key{{Name: key.Name, Value: values[0]}})
	})
	if errors.Is(err, node.ErrChanged) {
		return nil // a client has just written it, so it is live
	}
	return err
}
