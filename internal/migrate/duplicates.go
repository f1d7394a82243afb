package migrate

import (
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/rescue"
	"github.com/ctl/ctl/internal/topology"
)

// resolveDuplicates deals with the keys of a batch that another node has too. The copy that
// clients see wins. The other is on disk before it is overwritten or deleted, unless the two are equal.
func (c *classic) resolveDuplicates(db topology.DB, batch []node.Key, other *topology.Node) error {
	src, dst := c.src.DB(db), c.Cluster.To(other).DB(db)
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
	if err := c.rescue.Save(loser, db, lost); err != nil || len(both) == 0 {
		return err
	}
	if !c.sourceWins {
		return src.DeleteStrays(c.steady, both)
	}
	transfer := c.transferFor(1, node.TotalBytes(both))
	transfer.Replace, transfer.Note = true, false
	outcomes, err := src.Migrate(c.steady, transfer, node.Batch{Keys: both})
	if err != nil {
		return err
	}
	return outcomes[0].Err
}

// dropShadowed removes the strays that the owner of a half-moved slot has too. On the target they
// would meet no objection, and come to light if a client deleted the owner's copy.
func (c *classic) dropShadowed(t trip) error {
	for _, batch := range t.batches {
		if c.owner != nil && c.owner != c.to {
			if err := c.resolveDuplicates(t.db, batch.Keys, c.owner); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *classic) discard(t trip) error {
	src := c.src.DB(t.db)
	for _, batch := range t.batches {
		values, err := src.Dump(c.steady, node.AsImporter, batch.Keys)
		if err != nil {
			return err
		}
		var stale []rescue.Key
		for i, key := range batch.Keys {
			if values[i].Exists() {
				stale = append(stale, rescue.Key{Name: key.Name, Value: values[i]})
			}
		}
		if err := c.rescue.Save(c.from, t.db, stale); err != nil {
			return err
		}
		if err := src.DeleteStrays(c.steady, batch.Keys); err != nil {
			return err
		}
	}
	return nil
}
