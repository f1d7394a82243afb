package migrate

import (
	"fmt"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// slowestTransfer is the bytes of memory that MIGRATE moves in a second at its worst, which is
// for collections of small elements.
const slowestTransfer = 32 << 20

// sizeLimit is the largest key that the classic engine moves, and the setting behind that.
type sizeLimit struct {
	bytes   int64
	setting topology.Setting
}

// keyLimit compares memory with limits on the serialised value, which is seldom the larger.
func keyLimit(snap *topology.Snapshot, to *topology.Node) sizeLimit {
	// Both ends answer nobody while a key moves, and must not be taken for dead.
	limit := sizeLimit{int64((snap.NodeTimeout() / 2).Seconds() * slowestTransfer), topology.NodeTimeout}
	const serverDefault = 512 << 20
	for _, setting := range []topology.Setting{topology.MaxBulkLen, topology.QueryBufferLimit} {
		if bytes := to.Settings.Int(setting, serverDefault); bytes < limit.bytes {
			limit = sizeLimit{bytes, setting}
		}
	}
	return limit
}

// Oversized is a key that the classic engine cannot move safely.
type Oversized struct {
	Slot  slot.Slot
	Key   node.Key
	limit sizeLimit
}

func (o Oversized) String() string {
	why := fmt.Sprintf("the target's %s of %s", o.limit.setting, text.Bytes(o.limit.bytes))
	if o.limit.setting == topology.NodeTimeout {
		why = fmt.Sprintf("the %s that can move within half of %s", text.Bytes(o.limit.bytes), o.limit.setting)
	}
	return fmt.Sprintf("key %s in slot %d takes %s, more than %s", text.Key(o.Key.Name), o.Slot, text.Bytes(o.Key.Bytes), why)
}

func oversizedError(kind failure.Kind, keys []Oversized) error {
	return kind.Errorf("%s", text.List(keys)).
		Next("shrink the key, or raise %s for the move with ctl call ADDR CONFIG SET, then run this again", keys[0].limit.setting)
}
