package migrate

import (
	"errors"
	"time"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/topology"
)

// resolveDuplicates deals with the keys of a batch that are on both ends. The copy that clients
// see wins. The other is on disk before it is overwritten or deleted, unless the two are equal.
func (c *classic) resolveDuplicates(db topology.DB, batch []node.Key) error {
	src, dst := c.src.DB(db), c.dst.DB(db)
	onSource, err := src.Dump(c.steady, c.reader.Access, batch)
	if err != nil {
		return err
	}
	onTarget, err := dst.Dump(c.steady, node.AsImporter, batch)
	if err != nil {
		return err
	}
	loser, losing := c.from, onSource
	if c.sourceWins {
		loser, losing = c.to, onTarget
	}
	var both []node.Key
	var lost []rescuedKey
	for i, key := range batch {
		if onSource[i].Exists() && onTarget[i].Exists() {
			both = append(both, key)
			if !onSource[i].Same(onTarget[i]) {
				lost = append(lost, rescuedKey{key.Name, losing[i]})
			}
		}
	}
	if err := c.rescue.save(loser, db, lost); err != nil || len(both) == 0 {
		return err
	}
	if !c.sourceWins {
		return src.DeleteStrays(c.steady, both)
	}
	transfer := c.transferFor(trip{batches: [][]node.Key{both}, bytes: node.TotalBytes(both)})
	transfer.Replace = true
	outcomes, err := src.Migrate(c.steady, transfer, [][]node.Key{both})
	if err != nil {
		return err
	}
	return outcomes[0]
}

// resolveDoubts follows a MIGRATE that lost its target. The source keeps the keys, but a target
// that was only frozen stores them too when it wakes. If a client deletes one on the source
// meanwhile, that stale copy would bring it back. So this notes what the keys hold, waits for the
// target, and removes each copy that is exactly the value of a key that has since been deleted.
func (c *classic) resolveDoubts(db topology.DB, keys []node.Key) error {
	const largestNoted = 8 << 20
	if node.TotalBytes(keys) > largestNoted {
		return nil
	}
	src := c.src.DB(db)
	values, err := src.Dump(c.steady, node.AsOwner, keys)
	if err != nil {
		return err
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
		return err
	}
	transfer := c.transfer
	transfer.Replace = true
	for i, key := range keys {
		if !values[i].Exists() {
			continue
		}
		moved, err := src.MigrateOne(c.steady, transfer, key)
		if err == nil && !moved {
			err = c.removeStale(db, key, values[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *classic) awaitTarget() error {
	var fatal error
	err := discover.Poll(c.steady, c.patience, func() error {
		err := c.readTarget(c.steady)
		if !node.IsTimeout(err) {
			fatal = err
			return nil
		}
		if fatal = c.readSource(c.steady); fatal != nil {
			return nil
		}
		if m := c.source.View.Member(c.to.ID); m == nil || m.Has(topology.FlagFailed) {
			fatal = err
			return nil
		}
		c.Events.Waiting(err.Error())
		return err
	})
	if err = errors.Join(err, fatal); err != nil {
		return err
	}
	return discover.Sleep(c.steady, 20*time.Millisecond) // for it to work through what it was sent
}

func (c *classic) removeStale(db topology.DB, key node.Key, stale node.Value) error {
	err := c.dst.DB(db).DeleteIf(c.steady, node.AsImporter, []node.Key{key}, func(values []node.Value) ([]node.Key, error) {
		if !values[0].Same(stale) {
			return nil, nil // absent, or a client has written it again
		}
		return []node.Key{key}, c.rescue.save(c.to, db, []rescuedKey{{key.Name, values[0]}})
	})
	if errors.Is(err, node.ErrChanged) {
		return nil
	}
	return err
}
