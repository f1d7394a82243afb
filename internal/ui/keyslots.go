package ui

import (
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/keyslot"
)

// KeySlots prints the report of ctl keyslot.
func (u *UI) KeySlots(r keyslot.Report) {
	u.setReport(keySlotsJSON(r))
	t := table{{">SLOT", "OWNER", "KEY"}}
	for _, key := range r.Keys {
		owner := "none"
		if key.Owner != nil {
			owner = key.Owner.String()
		}
		t.add(strconv.Itoa(int(key.Slot)), owner, text.Key(key.Name))
	}
	if !r.WithOwners {
		t.drop("OWNER")
	}
	if len(r.Keys) == 1 { // short enough for $(...)
		t.drop("KEY")
		u.Line("%s", strings.Join(t[1], " "))
		return
	}
	u.table(t)
	if r.Slots.Len() == 1 {
		u.Say("These keys share a slot, so one command can use them together.")
	} else {
		u.Say("These keys are in %d slots, so one command cannot use them together (CROSSSLOT). A common {tag} would put them in one.", r.Slots.Len())
	}
}

type keySlotJSON struct {
	Key  string          `json:"key"`
	Slot slot.Slot       `json:"slot"`
	Node topology.NodeID `json:"node,omitempty"`
	Addr topology.Addr   `json:"addr,omitzero"`
}

func keySlotsJSON(r keyslot.Report) (doc struct {
	Keys     []keySlotJSON `json:"keys"`
	SameSlot bool          `json:"same_slot"`
},
) {
	for _, key := range r.Keys {
		e := keySlotJSON{Key: text.Escape(key.Name), Slot: key.Slot}
		if key.Owner != nil {
			e.Node, e.Addr = key.Owner.ID, key.Owner.Addr
		}
		doc.Keys = append(doc.Keys, e)
	}
	doc.SameSlot = r.Slots.Len() == 1
	return doc
}
