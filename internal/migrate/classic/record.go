package classic

import (
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/server/node"
)

// witnessesPerBatch is how many of a batch's keys can vouch for the target's successor.
const witnessesPerBatch = 4

// record enters in the ledger each batch that has taken keys from the source.
func (c *copier) record(t trip, outcomes []node.Outcome, sent time.Time) {
	c.shared.Ledger.Ran(c.pair.Source, parking(outcomes))
	for i, o := range outcomes {
		if o.Moved == 0 {
			continue
		}
		batch := t.batches[i]
		entry := ledger.Batch{Slot: batch.Slot(), DB: t.db, Moved: o.Moved, Left: o.Left}
		if len(c.pair.SourceStatus.Keys.DBs()) > 1 {
			entry.Left = ledger.Uncounted
		}
		if o.Err == nil {
			sampled := o.Sampled[max(len(o.Sampled)-witnessesPerBatch, 0):]
			entry.Witnesses = pair.Witnesses(batch.Tail(witnessesPerBatch), sampled)
		} else {
			entry.Witnesses = anyOf(batch.Keys)
		}
		c.recordBatch(entry)
		c.shared.Lookout.Migrated(c.pair.Source, sent)
		c.justSent = append(c.justSent, batch.Slot())
	}
}

// recordUnanswered is for a trip that may have moved all of its keys, or none. A frozen source may yet.
func (c *copier) recordUnanswered(t trip, frozen bool) {
	for _, batch := range t.batches {
		c.recordBatch(ledger.Batch{Slot: batch.Slot(), DB: t.db, Left: ledger.Uncounted, Witnesses: anyOf(batch.Keys)})
		if !c.sourceWins() {
			continue
		}
		c.shared.Cuts.Add(pair.Cut{
			DB: t.db, Batch: batch, Unanswered: true, Outcome: node.Outcome{Moved: int64(len(batch.Keys))},
			Source: c.pair.SourceStatus.Mark, Target: c.pair.TargetStatus.Mark,
		})
		if frozen {
			c.shared.Ledger.Unanswered(batch.Slot(), c.pair.SourceStatus.Mark)
		}
	}
}

// isSourceFrozen follows a timeout. A source that answers now was only holding writes, and has
// dropped the request with its connection.
func (c *copier) isSourceFrozen() bool {
	_, err := c.pair.ReadStatus(c.pair.Uncancelled, c.pair.Source)
	return node.IsTimeout(err)
}

func (c *copier) recordBatch(b ledger.Batch) {
	if c.marked == nil || c.marked.Clock != c.pair.TargetStatus.Clock { // the ledger's entries share one copy
		c.marked = new(c.pair.TargetStatus.Mark)
	}
	c.shared.Ledger.Sent(b, &c.pair.SourceStatus.Mark, c.marked)
}

// anyOf is the witnesses of a batch in which any key may be the last that moved.
func anyOf(keys []node.Key) (witnesses []ledger.Witness) {
	for _, k := range keys {
		witnesses = append(witnesses, ledger.Witness{Name: k.Name})
	}
	return witnesses
}

// parking is what ctl has done to the source's keys on their way.
func parking(outcomes []node.Outcome) (own continuity.Own) {
	for _, o := range outcomes {
		own.Changes += int64(len(o.Parked))
	}
	if own.Changes > 0 {
		own.Calls = map[string]int64{"pexpire": own.Changes}
	}
	return own
}
