package pair

import (
	"sync"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Cut is a batch that did not move in full, of which the target may have copies all the same.
type Cut struct {
	DB    topology.DB
	Batch node.Batch
	// Unanswered says that ctl got no reply, so the batch may well have moved.
	Unanswered bool
	// Outcome has the keys that stayed on the source, if the source said so.
	Outcome node.Outcome
	// Source and Target are the ends as last read before, and Migrates the source's count of MIGRATEs after.
	Source, Target continuity.Mark
	Migrates       int64
}

// Cuts holds the ones that a round could not settle, until their slots are taken up again.
type Cuts struct {
	mu   sync.Mutex
	list []Cut
}

// Add keeps them.
func (c *Cuts) Add(cuts ...Cut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, cuts...)
}

// Take removes and returns those of the slots.
func (c *Cuts) Take(slots slot.Set) (taken []Cut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var rest []Cut
	for _, cut := range c.list {
		if slots.Has(cut.Batch.Slot()) {
			taken = append(taken, cut)
		} else {
			rest = append(rest, cut)
		}
	}
	c.list = rest
	return taken
}
