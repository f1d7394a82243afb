package classic

import (
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// resolveDuplicates deals with the keys of a batch that another node has too. The copy that
// clients see wins. The other is on disk before it is overwritten or deleted, unless the two are equal.
func (c *copier) resolveDuplicates(db topology.DB, batch []node.Key, other *topology.Node) error {
	src, dst := c.pair.SourceConn.DB(db), c.shared.Cluster.To(other).DB(db)
	onSource, err := src.Dump(c.pair.Uncancelled, c.reader.Access, batch)
	if err != nil {
		return err
	}
	onTarget, err := dst.Dump(c.pair.Uncancelled, node.AsImporter, batch)
	if err != nil {
		return err
	}
	loser, losing := c.pair.Source, onSource
	if c.sourceWins() {
		loser, losing = other, onTarget
	}
	var both []node.Key
	var lost []rescue.Key
	for i, key := range batch {
		if onSource[i].Exists() && onTarget[i].Exists() {
			both = append(both, key)
			if !onSource[i].Same(onTarget[i]) {
				lost = append(lost, rescue.Key{Name: key.Name, Value: losing[i]})
			}
		}
	}
	if err := c.shared.Rescue.Save(loser, db, lost); err != nil || len(both) == 0 {
		return err
	}
	c.shared.Ledger.Merged(slot.ForKey(both[0].Name), len(both))
	if !c.sourceWins() {
		return src.DeleteStrays(c.pair.Uncancelled, both)
	}
	transfer := c.transferFor(1, node.TotalBytes(both))
	transfer.Replace, transfer.Note = true, false
	outcomes, err := src.Migrate(c.pair.Uncancelled, transfer, node.Batch{Keys: both})
	if err != nil {
		return err
	}
	return outcomes[0].Err
}
