package classic

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/pace"
)

// Discard saves and deletes stale copies, which if sent on would bring back keys that clients have
// deleted. It does not stop for ctx: once it has read one, a later run could not tell the rest
// from stranded keys.
func Discard(ctx context.Context, shared *pair.Shared, snap *topology.Snapshot, g plan.Gathering) error {
	from, uncancelled, marks := snap.Node(g.From), context.WithoutCancel(ctx), NewMarker(ctx, shared, 0)
	if err := shared.Rescue.Open(from); err != nil {
		return err
	}
	const slotsAtOnce = 16
	for list := range slices.Chunk(g.Slots.List(), slotsAtOnce) {
		slots := slot.Of(list...)
		shared.Tracker.Open(slots)
		if err := marks.Set(from, slots, node.Importing, g.Owner); err != nil {
			return err
		}
		if err := newSettler(ctx, shared, snap, from, snap.Node(g.Owner)).settleLeftovers(slots); err != nil {
			return err
		}
		for _, db := range from.Keys.DBs() {
			if err := discardIn(uncancelled, shared, from, db, slots); err != nil {
				return err
			}
		}
		if err := marks.Set(from, slots, node.Stable, ""); err != nil {
			return err
		}
		shared.Tracker.Finish(slots)
	}
	return nil
}

func discardIn(ctx context.Context, shared *pair.Shared, from *topology.Node, db topology.DB, slots slot.Set) error {
	conn, reader := shared.Cluster.To(from).DB(db), usage.NewReader(shared.Options.MaxStall, 0, from.Memory)
	reader.Access, reader.Average = node.AsImporter, usage.AverageKey(from.Vitals)
	trips := pace.Pacer{Target: shared.Options.MaxStall, Floor: 256 * costPerKey, Ceiling: 4 << 20}
	saveAndDelete := func(keys []node.Key) error {
		values, err := conn.Dump(ctx, node.AsImporter, keys)
		if err != nil {
			return err
		}
		var stale []rescue.Key
		for i, key := range keys {
			if values[i].Exists() {
				stale = append(stale, rescue.Key{Name: key.Name, Value: values[i]})
			}
		}
		if err := shared.Rescue.Save(from, db, stale); err != nil {
			return err
		}
		return conn.DeleteStrays(ctx, keys)
	}
	for range from.KeysIn(slots) + 1 { // each pass but the last deletes a key
		lists, err := reader.Read(ctx, conn, slots.List(), func(s slot.Slot) int64 { return from.SlotKeys[s] }, reader.Most)
		keys := slices.Concat(lists...)
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := pace.Each(&trips, keys, func(k node.Key) int64 { return k.Bytes + costPerKey }, saveAndDelete); err != nil {
			return err
		}
	}
	return schedule.Passingf("%s has new keys in %s", from, slots.Phrase())
}
