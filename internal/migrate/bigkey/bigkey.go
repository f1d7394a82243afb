// Package bigkey decides how the classic engine moves each big key: in pieces, whole, or not at all.
// The plan and the run ask it the same question.
package bigkey

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// Threshold is the memory from which one MIGRATE of a collection holds a server for over 50 ms.
const Threshold = 2 << 20

// Among returns the keys that are big, or over the limit for one MIGRATE.
func Among(keys []node.Key, limit guard.SizeLimit) (big []node.Key) {
	for _, k := range keys {
		if k.Bytes >= Threshold || k.Bytes > limit.Bytes || (limit.Unread && k.Bytes > guard.LeastValueLimit) {
			big = append(big, k)
		}
	}
	return big
}

// Judge decides for one source and one target.
type Judge struct {
	Cluster  *discover.Cluster
	Snapshot *topology.Snapshot
	From, To *topology.Node
	MaxStall time.Duration // for one key
	// ReadOnly takes the commands for allowed, since the user who runs the plan may be another.
	ReadOnly bool
}

// Verdict is what becomes of one slot's big keys.
type Verdict struct {
	Pieces  []node.TypedKey
	Whole   []guard.Oversized // within the limits
	Blocked []guard.Oversized
}

// HasFieldExpiry reports whether the fields of the source's hashes can expire.
func (j Judge) HasFieldExpiry() bool { return j.From.Server.AtLeast(7, 4) }

// Decide takes big keys of one slot. obstacle, if not empty, is why none can go in pieces.
func (j Judge) Decide(ctx context.Context, s slot.Slot, keys []node.Key, obstacle string) (v Verdict, err error) {
	var typed []node.TypedKey
	for _, db := range j.From.Keys.DBs() {
		some, err := j.Cluster.To(j.From).DB(db).Types(ctx, keys)
		if err != nil {
			return v, err
		}
		typed = append(typed, some...)
	}
	if obstacle == "" && slices.ContainsFunc(typed, func(k node.TypedKey) bool { return k.Type.HasPieces() }) {
		if obstacle, err = j.obstacle(ctx, s); err != nil {
			return v, err
		}
	}
	for _, k := range typed {
		why := obstacle
		switch {
		case k.Type == "":
			why = "the user may not run TYPE"
		case !k.Type.HasPieces():
			why = "its type is " + string(k.Type)
		case why == "":
			v.Pieces = append(v.Pieces, k)
			continue
		}
		o := guard.Oversized{
			Slot: s, Key: k.Key.Name, Bytes: k.Key.Bytes, Limit: guard.KeyLimit(j.Snapshot, j.To),
			Stall: guard.Stall(k.Key.Bytes, k.Type.IsFlat()), MaxStall: j.MaxStall, WhyWhole: why,
		}
		if o.Limit.Unread && o.Bytes <= o.Limit.Bytes && !j.Cluster.To(j.To).TakesValueOf(ctx, o.Bytes) {
			o.Limit = o.Limit.Refused()
		}
		if o.IsBlocked() {
			v.Blocked = append(v.Blocked, o)
		} else {
			v.Whole = append(v.Whole, o)
		}
	}
	return v, nil
}

func (j Judge) obstacle(ctx context.Context, s slot.Slot) (string, error) {
	switch {
	case j.From.Server.HoldsMarksInFailover(): // SETSLOT in a transaction crashes it, if it has a replica by then
		return "Valkey cannot drop a key and open its slot in one step", nil
	case j.From.Migrating[s] != "": // a client that deleted the key would be sent to the copy
		return "its slot is already open", nil
	case j.From.MayHaveKeyMetadata():
		return "a module may have attached data to it", nil
	case j.ReadOnly:
		return "", nil
	}
	for _, n := range []*topology.Node{j.From, j.To} {
		if objection, err := j.Cluster.To(n).RefusesPieces(ctx, s, j.HasFieldExpiry()); objection != "" || err != nil {
			return objection, err
		}
	}
	return "", nil
}
