package backup

import (
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/transfer/folder"
)

func layoutOf(snap *topology.Snapshot) (members []folder.Member) {
	for _, n := range snap.Live() {
		m := folder.Member{
			Name: n.ID, Host: n.Addr.Host, Port: n.Addr.Port, Epoch: n.Epoch,
			Slots: [][]slot.Slot{}, SlotsCount: n.Slots.Len(), Flags: string(topology.FlagPrimary),
		}
		if n.IsReplica() {
			m.Replicate, m.Flags = &n.Primary, string(topology.FlagReplica)
		}
		for _, r := range n.Slots.Ranges() {
			m.Slots = append(m.Slots, []slot.Slot{r.First, r.Last})
		}
		members = append(members, m)
	}
	return members
}
