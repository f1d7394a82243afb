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

// Stall is how long a value holds a server when it is sent whole. A flat one, such as a string or the
// blocks of a stream, is copied as it is, while others are rebuilt member by member.
func Stall(bytes int64, isFlat bool) time.Duration {
	perSecond := float64(SlowestTransfer)
	if isFlat {
		perSecond = 128 << 20
	}
	return time.Duration(float64(bytes) / perSecond * float64(time.Second)).Round(time.Millisecond)
}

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

// IsBlocked reports whether the key is over either limit.
func (o Oversized) IsBlocked() bool { return o.Bytes > o.Limit.Bytes || o.Stall > o.MaxStall }

func (o Oversized) String() string {
	return fmt.Sprintf("key %s in slot %d %s", text.Key(o.Key), o.Slot, o.excess())
}

// Excess is a sentence on why the key is blocked.
func (o Oversized) Excess() string { return "it " + o.excess() }

func (o Oversized) excess() string {
	why := fmt.Sprintf("the target's %s of %s", o.Limit.setting, text.Bytes(o.Limit.Bytes))
	if o.Limit.setting == topology.NodeTimeout {
		why = fmt.Sprintf("the %s that can move within half of %s", text.Bytes(o.Limit.Bytes), o.Limit.setting)
	}
	if why = "more than " + why; o.Bytes <= o.Limit.Bytes {
		why = fmt.Sprintf("which would stall a server for about %s, more than the --max-key-stall of %s", o.Stall, o.MaxStall)
	}
	if o.WhyWhole != "" {
		why += fmt.Sprintf(", and it cannot be copied in pieces (%s)", o.WhyWhole)
	}
	return fmt.Sprintf("takes %s, %s", text.Bytes(o.Bytes), why)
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
		Next("shrink the key, or raise %s for the move with ctl config set, then run this again", keys[0].Limit.setting)
}
