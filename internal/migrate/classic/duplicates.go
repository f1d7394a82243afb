package classic

import (
	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// resolveDuplicates deals with a batch of which the target had some keys already. The copy that
// clients see wins, unless it is known to be the older one. The other is on disk before it is
// deleted, unless the two are equal.
func (c *copier) resolveDuplicates(cut pair.Cut) error {
	s := cut.Batch.Slot()
	if !c.sourceWins() {
		differing, err := c.dropSourceCopies(cut.DB, cut.Batch.Keys, c.pair.Target)
		if len(differing) > 0 && c.returning.Has(s) {
			c.shared.Ledger.Harm(slot.Of(s), ledger.RolledBack, differing...)
		}
		return err
	}
	var differing []string
	var err error
	switch c.shared.Ledger.DuplicatesIn(s) {
	case ledger.CameBack:
		if differing, err = c.dropSourceCopies(cut.DB, cut.Batch.Keys, c.pair.Target); len(differing) > 0 {
			c.shared.Ledger.Harm(slot.Of(s), ledger.Resurfaced, differing...)
		}
	case ledger.Diverged:
		differing, err = c.dropTargetCopies(cut, true)
		c.shared.Ledger.Harm(slot.Of(s), ledger.Resurfaced, differing...)
	case ledger.Recreated:
		differing, err = c.dropTargetCopies(cut, true)
		c.shared.Ledger.Harm(slot.Of(s), ledger.Unmarked, differing...)
	case ledger.Stale:
		_, err = c.dropTargetCopies(cut, true)
	}
	return err
}

// dropSourceCopies removes from the source the keys that another node has too, and names those that differed.
func (c *copier) dropSourceCopies(db topology.DB, keys []node.Key, other *topology.Node) (differing []string, err error) {
	ctx, source := c.pair.Uncancelled, c.pair.SourceConn.DB(db)
	onSource, err := source.Dump(ctx, c.reader.Access, keys)
	if err != nil {
		return nil, err
	}
	onOther, err := c.shared.Cluster.To(other).DB(db).Dump(ctx, node.AsImporter, keys)
	if err != nil {
		return nil, err
	}
	var both []node.Key
	var losing []rescue.Key
	for i, key := range keys {
		if !onSource[i].Exists() || !onOther[i].Exists() {
			continue
		}
		both = append(both, key)
		if !onSource[i].Same(onOther[i]) {
			losing, differing = append(losing, rescue.Key{Name: key.Name, Value: onSource[i]}), append(differing, key.Name)
		}
	}
	if err := c.shared.Rescue.Save(c.pair.Source, db, losing); err != nil || len(both) == 0 {
		return nil, err
	}
	c.merged(both)
	err = source.DeleteStrays(ctx, both)
	c.shared.Ledger.Ran(c.pair.Source, continuity.Own{Calls: map[string]int64{"unlink": int64(len(both))}, Changes: int64(len(both))})
	return differing, err
}

func (c *copier) merged(keys []node.Key) {
	s := slot.ForKey(keys[0].Name)
	c.shared.Ledger.Merged(s, len(keys))
	c.shared.Tracker.Merged(len(keys))
}
