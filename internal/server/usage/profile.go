package usage

import (
	"cmp"
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Profile is what fills a slot, judged from up to MostListed of its keys in each database.
type Profile struct {
	Keys, Examined int64
	Tag            string  // the hash tag with the largest share, if any key has one
	TagShare       float64 // of the examined keys, or by memory of their bytes
	Biggest        []node.Key
}

// Profile looks into one slot of a node.
func (m Meter) Profile(ctx context.Context, n *topology.Node, s slot.Slot, metric plan.Metric) (Profile, error) {
	reader := m.reader(ctx, n)
	var keys []node.Key
	for _, db := range n.Keys.DBs() {
		lists, err := reader.Read(ctx, m.Cluster.To(n).DB(db), []slot.Slot{s}, func(slot.Slot) int64 { return 0 }, reader.Most)
		if err != nil {
			return Profile{}, err
		}
		keys = append(keys, lists[0]...)
	}
	p := Profile{Keys: n.SlotKeys[s], Examined: int64(len(keys))}
	slices.SortFunc(keys, func(a, b node.Key) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	tags, total := map[string]int64{}, int64(0)
	for _, k := range keys {
		weight := int64(1)
		if metric == plan.ByMemory {
			weight = max(k.Bytes, 1)
		}
		total += weight
		if tag, ok := slot.HashTag(k.Name); ok {
			if tags[tag] += weight; tags[tag] > tags[p.Tag] {
				p.Tag = tag
			}
		}
	}
	p.TagShare = float64(tags[p.Tag]) / float64(max(total, 1))
	const biggestKept = 3
	p.Biggest = slices.Clone(keys[:min(len(keys), biggestKept)])
	return p, nil
}

// HeavySlot is a slot and what is in it.
type HeavySlot struct {
	Slot  slot.Slot
	Owner *topology.Node
	Profile
}

// Heavy returns every one of the slots, with as much as it could learn before any error.
func (m Meter) Heavy(ctx context.Context, snap *topology.Snapshot, slots []slot.Slot, metric plan.Metric) (heavy []HeavySlot, err error) {
	for _, s := range slots {
		h := HeavySlot{Slot: s, Owner: snap.OwnerOf(s)}
		if err == nil {
			h.Profile, err = m.Profile(ctx, h.Owner, s, metric)
		}
		heavy = append(heavy, h)
	}
	return heavy, err
}
