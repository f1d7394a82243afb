// Package keyslot says where keys belong.
package keyslot

import (
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Key is a key, its slot, and that slot's owner, which is nil if there is none or none was sought.
type Key struct {
	Name  string
	Slot  slot.Slot
	Owner *topology.Node
}

// Report is where some keys belong.
type Report struct {
	Keys       []Key
	Slots      slot.Set
	WithOwners bool
}

// Locate finds the keys' slots and, unless snap is nil, their owners.
func Locate(names []string, snap *topology.Snapshot) Report {
	r := Report{WithOwners: snap != nil}
	for _, name := range names {
		key := Key{Name: name, Slot: slot.ForKey(name)}
		if snap != nil {
			key.Owner = snap.OwnerOf(key.Slot)
		}
		r.Keys, r.Slots = append(r.Keys, key), r.Slots.Union(slot.Of(key.Slot))
	}
	return r
}
