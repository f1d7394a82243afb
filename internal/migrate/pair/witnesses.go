package pair

import (
	"time"

	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/server/node"
)

// Witnesses is those of the keys that existed when their lifetimes were read, a moment ago.
func Witnesses(keys []node.Key, lifetimes []node.Lifetime) (witnesses []ledger.Witness) {
	now := time.Now()
	for i, life := range lifetimes {
		if !life.Exists {
			continue
		}
		w := ledger.Witness{Name: keys[i].Name}
		if life.TTL != 0 {
			w.Expires = life.TTL.After(now)
		}
		witnesses = append(witnesses, w)
	}
	return witnesses
}
