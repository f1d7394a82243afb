package transfer

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/system/pace"
)

// The count at the end of a pass is a net figure, in which clients' new keys can hide lost ones.
// So keys are also looked for by name, too soon after their RESTORE for clients to explain much.

// spotCheck picks the items to look for. A move looks for all, since it then deletes the originals.
func (s *sink) spotCheck(n *topology.Node, items []*item) func(i int) bool {
	if n.Memory.IsCache { // it may evict any key at once
		return nil
	}
	first := 0
	if !s.job.Options.Move {
		if !s.spots.IsDue() {
			return nil
		}
		first = len(items) - pace.SpotKeys
	}
	return func(i int) bool {
		it := items[i]
		return i >= first && !it.mayHaveExpired(s.job.clockAhead) && !rdb.HasExpiringFields(it.value.Payload)
	}
}

// noteVanished has the item sent again. A client may have deleted one or two in that very moment,
// which comes to the same as deleting them just before they arrived.
func (s *sink) noteVanished(n *topology.Node, it *item) error {
	const mostByChance = 2
	s.spots.Alert(1, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.vanished++; s.vanished <= mostByChance {
		return it.hasJustLeft(n)
	}
	return fmt.Errorf("%s drops keys that it has acknowledged, such as %s", n, text.Key(it.key.Name))
}

// hasJustLeft is the error that has the item sent again.
func (it *item) hasJustLeft(n *topology.Node) error {
	return fmt.Errorf("%w: key %s has just left %s", destination.ErrShardChanged, text.Key(it.key.Name), n)
}
