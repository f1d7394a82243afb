package preflight

import (
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/topology"
)

// intake is what one target is to get.
type intake struct {
	to          *topology.Node
	keys, bytes int64
	volatile    int64 // about how many of the bytes are keys that expire
}

func intakesOf(snap *topology.Snapshot, routes []Route) (intakes []*intake) {
	byTarget := map[topology.NodeID]*intake{}
	for _, r := range routes {
		in := byTarget[r.To]
		if in == nil {
			in = &intake{to: snap.Node(r.To)}
			byTarget[r.To], intakes = in, append(intakes, in)
		}
		from, bytes := snap.Node(r.From), guard.WithOverhead(r.Keys, r.Bytes)
		in.keys += r.Keys
		in.bytes += bytes
		in.volatile += int64(float64(bytes) * float64(from.Expiring) / float64(max(from.Keys.Total(), 1)))
	}
	return intakes
}

func requireRoom(snap *topology.Snapshot, routes []Route, full topology.Percent) error {
	for _, in := range intakesOf(snap, routes) {
		for _, n := range guard.LimitedCopies(snap, in.to) {
			needed := in.bytes
			if n.Memory.IsCache { // it can evict new keys as well as old ones
				needed -= in.volatile
			}
			if needed > 0 && needed > n.Memory.RoomBelow(full) {
				return guard.NoRoom(failure.Refused, n, n.Memory, needed, full)
			}
		}
	}
	return nil
}

func expectedEviction(snap *topology.Snapshot, routes []Route) (eviction guard.Eviction) {
	for _, in := range intakesOf(snap, routes) {
		eviction.Add(in.to, in.keys, in.bytes)
	}
	return eviction
}
