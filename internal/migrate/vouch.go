package migrate

import (
	"cmp"
	"context"
	"time"

	"github.com/ctl/ctl/internal/migrate/classic"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// vouch looks for the last keys that were sent to each target which has since restarted or been replaced.
// It is tried at every chance, because clients soon delete such keys or write them again.
func (r *run) vouch(ctx context.Context, snap *topology.Snapshot) error {
	for _, q := range r.shared.Ledger.Questions() {
		successor := r.goal.PrimaryNow(snap, q.To)
		if successor == nil {
			continue
		}
		found := map[string]ledger.Sighting{}
		for place, names := range q.Witnesses(time.Now()) {
			if err := r.lookFor(ctx, snap, successor, place, names, found); err != nil {
				return err
			}
		}
		r.shared.Ledger.Answer(q, found, continuity.Of(successor))
	}
	return r.acquitHeirs(ctx, snap)
}

// acquitHeirs asks each heir that had slots beside their old primary whether it took any writes.
func (r *run) acquitHeirs(ctx context.Context, snap *topology.Snapshot) error {
	for _, first := range r.goal.Involved() {
		heir := r.goal.PrimaryNow(snap, first.ID)
		if heir == nil || heir.Replication.PreviousEnd <= 0 {
			continue
		}
		slots := r.shared.Ledger.OutdatedFrom(first.ID).Minus(heir.Slots)
		if slots.Empty() {
			continue
		}
		promotion, err := r.shared.Cluster.To(heir).Promotion(ctx)
		if err != nil {
			return err
		}
		promotion.Earlier = r.shared.Ledger.BeforePromotion(heir)
		if !promotion.MayHaveTakenWrites() {
			r.shared.Ledger.Acquit(slots)
		}
	}
	return nil
}

func (r *run) lookFor(ctx context.Context, snap *topology.Snapshot, successor *topology.Node, place ledger.Place, names []string, found map[string]ledger.Sighting) error {
	source := r.goal.PrimaryNow(snap, place.From)
	var onSource, onTarget []node.Key
	var unmarked []slot.Slot
	for _, name := range names {
		found[name] = ledger.Nowhere
		s, key := slot.ForKey(name), node.Key{Name: name}
		isOpen := source != nil && source.Slots.Has(s) && !successor.Slots.Has(s)
		if isOpen {
			onSource = append(onSource, key)
		}
		if successor.Slots.Has(s) || successor.SlotKeys[s] > 0 {
			onTarget = append(onTarget, key)
		}
		if !successor.Slots.Has(s) && successor.SlotKeys[s] > 0 && successor.Importing[s] == "" {
			unmarked = append(unmarked, s)
		}
	}
	if len(unmarked) > 0 && source == nil {
		return schedule.Passingf("the shard of %s has no primary that answers", r.goal.Start.Name(place.From))
	}
	// A promoted Redis replica has the keys of open slots, but shows them only once it is marked.
	if len(unmarked) > 0 {
		if err := classic.NewMarker(ctx, r.shared, 0).Set(successor, slot.Of(unmarked...), node.Importing, source.ID); err != nil {
			return err
		}
	}
	sight := func(n *topology.Node, keys []node.Key, where ledger.Sighting) error {
		if len(keys) == 0 {
			return nil
		}
		lifetimes, err := r.shared.Cluster.To(n).DB(place.DB).LifetimesAs(ctx, node.AsImporter, keys)
		for i, life := range lifetimes {
			if life.Exists {
				found[keys[i].Name] = where
			}
		}
		return err
	}
	return cmp.Or(sight(source, onSource, ledger.OnSource), sight(successor, onTarget, ledger.OnTarget))
}
