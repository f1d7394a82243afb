package guard

import (
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// SlowestTransfer is the bytes of memory that MIGRATE moves in a second at its worst, which is
// for collections of small elements.
const SlowestTransfer = 32 << 20

// SizeLimit is the largest key that the classic engine moves, and the setting behind that.
type SizeLimit struct {
	Bytes   int64
	setting topology.Setting
	// Unread is true if the settings are hidden, so that a key over LeastValueLimit has to be tried.
	Unread bool
}

// LeastValueLimit is the lowest that a server lets its limits on a value be set to.
const LeastValueLimit = 1 << 20

// KeyLimit compares memory with limits on the serialised value, which is seldom the larger.
func KeyLimit(snap *topology.Snapshot, to *topology.Node) SizeLimit {
	// Both ends answer nobody while a key moves, and must not be taken for dead.
	limit := SizeLimit{int64((snap.SafeNodeTimeout() / 2).Seconds() * SlowestTransfer), topology.NodeTimeout, snap.HidesSettings()}
	const serverDefault = 512 << 20
	for _, setting := range []topology.Setting{topology.MaxBulkLen, topology.QueryBufferLimit} {
		if bytes := to.Settings.Int(setting, serverDefault); bytes < limit.Bytes {
			limit.Bytes, limit.setting = bytes, setting
		}
	}
	return limit
}

// Refused is the limit of a target that has turned away a value over LeastValueLimit.
func (l SizeLimit) Refused() SizeLimit { return SizeLimit{LeastValueLimit, topology.MaxBulkLen, true} }

// Oversized is a key that the classic engine cannot move safely.
type Oversized struct {
	Slot  slot.Slot
	Key   string
	Bytes int64
	Limit SizeLimit
	// Stall is how long moving it whole would hold its source, and MaxStall the most that is allowed.
	Stall, MaxStall time.Duration
	WhyWhole        string // why it cannot go in pieces, if that was looked into
}

func (o Oversized) String() string {
	why := fmt.Sprintf("the target's %s of %s", o.Limit.setting, text.Bytes(o.Limit.Bytes))
	if o.Limit.setting == topology.NodeTimeout {
		why = fmt.Sprintf("the %s that can move within half of %s", text.Bytes(o.Limit.Bytes), o.Limit.setting)
	}
	if why = "more than " + why; o.Bytes <= o.Limit.Bytes {
		why = fmt.Sprintf("which would stall its source for about %s, more than the --max-key-stall of %s", o.Stall, o.MaxStall)
	}
	if o.WhyWhole != "" {
		why += fmt.Sprintf(", and it cannot go in pieces (%s)", o.WhyWhole)
	}
	return fmt.Sprintf("key %s in slot %d takes %s, %s", text.Key(o.Key), o.Slot, text.Bytes(o.Bytes), why)
}

// OversizedError names the keys, and the setting that would let them move.
func OversizedError(kind failure.Kind, keys []Oversized) error {
	if keys[0].Bytes <= keys[0].Limit.Bytes {
		return kind.Errorf("%s", text.List(keys)).Next("shrink the key, or accept the stall by running this again with a higher --max-key-stall")
	}
	if keys[0].Limit.Unread {
		return kind.Errorf("%s", text.List(keys)).Next("shrink the key, or allow CONFIG GET, without which ctl has to assume low limits")
	}
	return kind.Errorf("%s", text.List(keys)).
		Next("shrink the key, or raise %s for the move with CONFIG SET, then run this again", keys[0].Limit.setting)
}
