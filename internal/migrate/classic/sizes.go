package classic

import (
	"cmp"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// growth follows how much a source has grown since its keys were measured for the plan, allowing
// for what has left it. A key can have become large only within that.
type growth struct {
	expected, unexplained int64
	exceeded              bool
}

func (g *growth) observe(data, allowed int64) {
	g.unexplained, g.expected = max(g.unexplained+data-g.expected, 0), data
	g.exceeded = g.exceeded || g.unexplained > allowed
}

// trustsSurvey reports whether the plan's measurements still hold, which saves measuring every key twice.
func (c *copier) trustsSurvey(slots []slot.Slot) bool {
	const mostGrowth, oldest, ampleRoom = 8 << 20, 2 * time.Minute, 8 * mostWindowBytes
	planned := c.shared.Goal.Start.Node(c.pair.Source.ID)
	if planned == nil || !c.sourceWins() {
		return false
	}
	c.growth.expected = cmp.Or(c.growth.expected, planned.Memory.Data)
	c.growth.observe(c.pair.SourceStatus.Memory.Data, min(mostGrowth, c.largest.Bytes/2))
	return !c.growth.exceeded && time.Since(c.shared.Began) < oldest && c.shared.Options.LimitBytes == 0 &&
		c.pair.TargetStatus.Memory.RoomBelow(guard.FullWhenOpening) > ampleRoom &&
		!slices.ContainsFunc(slots, func(s slot.Slot) bool { return c.shared.Survey[s].Keys > 0 && !c.shared.Survey[s].Complete })
}

// listWithSizes measures the keys that the plan found large, and those of slots that it found
// empty. The others get the average of their slot.
func (c *copier) listWithSizes(db topology.DB, slots []slot.Slot, expected func(slot.Slot) int64) ([][]node.Key, error) {
	ctx, conn := c.pair.Uncancelled, c.pair.SourceConn.DB(db)
	if !c.trustsSurvey(slots) {
		return c.reader.Read(ctx, conn, slots, expected, c.reader.Most)
	}
	lists, err := c.reader.List(ctx, conn, slots, expected, c.reader.Most)
	if err != nil {
		return nil, err
	}
	var unsure []node.Key
	var places []*node.Key
	for i, keys := range lists {
		known, large := c.shared.Survey[slots[i]], map[string]bool{}
		for _, k := range known.Large {
			large[k.Name] = true
		}
		small := known.Keys - int64(len(known.Large))
		average := max((known.Bytes-node.TotalBytes(known.Large))/max(small, 1), 1)
		for j := range keys {
			if keys[j].Bytes = average; small <= 0 || (len(large) > 0 && large[keys[j].Name]) {
				unsure, places = append(unsure, keys[j]), append(places, &keys[j])
			}
		}
	}
	err = c.reader.Measure(ctx, conn, unsure)
	for i, place := range places {
		*place = unsure[i]
	}
	return lists, err
}
