package schedule

import (
	"maps"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/topology"
)

// Transfer is what one source sends to one target.
type Transfer struct {
	From, To    topology.NodeID
	Keys, Bytes int64
	Engine      engine.Kind
}

// speed is how fast one node sends or stores data, in a second.
type speed struct{ keys, bytes float64 }

func (s speed) seconds(t Transfer) float64 { return float64(t.Keys)/s.keys + float64(t.Bytes)/s.bytes }

// The speeds are rounded from the benchmark's cases.
var (
	sending = map[engine.Kind]speed{engine.Classic: {150_000, 150 << 20}, engine.Atomic: {600_000, 300 << 20}}
	storing = map[engine.Kind]speed{engine.Classic: {400_000, 200 << 20}, engine.Atomic: {800_000, 300 << 20}}
)

// Duration is about how long the transfers take: as long as the busiest node needs, or the rate limits allow.
func (o Options) Duration(transfers []Transfer) time.Duration {
	var total Transfer
	busy := map[topology.NodeID]float64{}
	for _, t := range transfers {
		busy[t.From] += sending[t.Engine].seconds(t)
		busy[t.To] += storing[t.Engine].seconds(t)
		total.Keys, total.Bytes = total.Keys+t.Keys, total.Bytes+t.Bytes
	}
	seconds := append(slices.Collect(maps.Values(busy)), 0)
	if o.LimitKeys > 0 {
		seconds = append(seconds, float64(total.Keys)/float64(o.LimitKeys))
	}
	if o.LimitBytes > 0 {
		seconds = append(seconds, float64(total.Bytes)/float64(o.LimitBytes))
	}
	const year = 365 * 24 * 3600
	return time.Duration(min(slices.Max(seconds), year) * float64(time.Second))
}
