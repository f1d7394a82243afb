package folder

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// LayoutFile describes the cluster. It is put in place last, so its presence marks a whole backup.
const LayoutFile = "nodes.json"

// Member is an entry of LayoutFile, with the fields that redis-cli writes.
type Member struct {
	Name       topology.NodeID   `json:"name"`
	Host       string            `json:"host"`
	Port       int               `json:"port"`
	Replicate  *topology.NodeID  `json:"replicate"`
	Slots      [][]slot.Slot     `json:"slots"` // first and last; redis-cli writes a lone slot once
	SlotsCount int               `json:"slots_count"`
	Flags      string            `json:"flags"`
	Epoch      topology.Epoch    `json:"current_epoch"`
	Migrating  map[string]string `json:"migrating,omitempty"`
	Importing  map[string]string `json:"importing,omitempty"`
}

// FileName is what ctl and redis-cli call the file of a primary's shard.
func FileName(flavor topology.Flavor, addr topology.Addr, id topology.NodeID) string {
	return fmt.Sprintf("%s-node-%s-%d-%s.rdb", flavor, addr.Host, addr.Port, id)
}

func (m Member) fileNames() []string {
	addr := topology.Addr{Host: m.Host, Port: m.Port}
	return []string{FileName(topology.Redis, addr, m.Name), FileName(topology.Valkey, addr, m.Name)}
}

func (m Member) slots() (slot.Set, error) {
	var ranges []slot.Range
	for _, r := range m.Slots {
		if len(r) == 0 || len(r) > 2 || r[0] > r[len(r)-1] || r[len(r)-1] >= slot.Count {
			return slot.Set{}, fmt.Errorf("%s has the bad slot range %v", LayoutFile, r)
		}
		ranges = append(ranges, slot.Range{First: r[0], Last: r[len(r)-1]})
	}
	return slot.FromRanges(ranges...), nil
}
