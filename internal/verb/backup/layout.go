package backup

import (
	"encoding/json"
	"io"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// LayoutFile describes the cluster. It is put in place last, so its presence marks a whole backup.
const LayoutFile = "nodes.json"

// writeLayout uses the fields that redis-cli writes.
func writeLayout(w io.Writer, snap *topology.Snapshot) error {
	type entry struct {
		Name       topology.NodeID  `json:"name"`
		Host       string           `json:"host"`
		Port       int              `json:"port"`
		Replicate  *topology.NodeID `json:"replicate"`
		Slots      [][2]slot.Slot   `json:"slots"`
		SlotsCount int              `json:"slots_count"`
		Flags      string           `json:"flags"`
		Epoch      topology.Epoch   `json:"current_epoch"`
	}
	var entries []entry
	for _, n := range snap.Live() {
		e := entry{n.ID, n.Addr.Host, n.Addr.Port, nil, [][2]slot.Slot{}, n.Slots.Len(), string(topology.FlagPrimary), n.Epoch}
		if n.IsReplica() {
			e.Replicate, e.Flags = &n.Primary, string(topology.FlagReplica)
		}
		for _, r := range n.Slots.Ranges() {
			e.Slots = append(e.Slots, [2]slot.Slot{r.First, r.Last})
		}
		entries = append(entries, e)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(entries)
}
