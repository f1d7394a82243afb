package ui

import (
	"strconv"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// KeySlots shows where keys belong. snap is nil if no cluster was asked.
func (u *UI) KeySlots(keys []string, snap *topology.Snapshot) {
	type entry struct {
		Key  string          `json:"key"`
		Slot slot.Slot       `json:"slot"`
		Node topology.NodeID `json:"node,omitempty"`
		Addr topology.Addr   `json:"addr,omitzero"`
	}
	var entries []entry
	var slots slot.Set
	t := table{{">SLOT", "OWNER", "KEY"}}
	for _, key := range keys {
		e, owner := entry{Key: text.Escape(key), Slot: slot.ForKey(key)}, "none"
		if snap != nil && snap.OwnerOf(e.Slot) != nil {
			n := snap.OwnerOf(e.Slot)
			e.Node, e.Addr, owner = n.ID, n.Addr, n.String()
		}
		t.add(strconv.Itoa(int(e.Slot)), owner, text.Key(key))
		entries, slots = append(entries, e), slots.Union(slot.Of(e.Slot))
	}
	u.Record(struct {
		Keys     []entry `json:"keys"`
		SameSlot bool    `json:"same_slot"`
	}{entries, slots.Len() == 1})
	if len(keys) == 1 { // short enough for $(...)
		if snap == nil {
			u.Line("%s", t[1][0])
		} else {
			u.Line("%s %s", t[1][0], t[1][1])
		}
		return
	}
	if snap == nil {
		t.drop("OWNER")
	}
	u.table(t)
	if slots.Len() == 1 {
		u.Say("These keys share a slot, so one command can use them together.")
	} else {
		u.Say("These keys are in %d slots, so one command cannot use them together (CROSSSLOT). A common {tag} would put them in one.", slots.Len())
	}
}
