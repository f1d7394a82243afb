package transfer

import (
	"time"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// item is a key on its way, and what became of it.
type item struct {
	key   node.Key
	value node.Value
	read  time.Time // when value.TTL held

	fate    fate
	refusal string         // why the cluster does not have it
	ours    bool           // the cluster's value came from the source, so a newer one may replace it
	holder  *topology.Node // the primary that has it
}

type fate int

const (
	unsent fate = iota
	added
	replaced
	present   // the cluster had the same value
	conflicts // it has another
	refused
	expired
)

func (it *item) isStored() bool { return it.fate == added || it.fate == replaced || it.fate == present }

func (it *item) refuse(why string) { it.fate, it.refusal = refused, why }

// expiresWithin takes the clock of the server that has the key, as it stands now.
func (it *item) expiresWithin(d time.Duration, clock topology.UnixMilli) bool {
	left, expires := it.timeLeft(clock)
	return expires && left < d
}

func (it *item) timeLeft(clock topology.UnixMilli) (left time.Duration, expires bool) {
	if at := it.value.ExpiresAt; at != 0 {
		return time.UnixMilli(int64(at)).Sub(time.UnixMilli(int64(clock))), true
	}
	return it.value.TTL - time.Since(it.read), it.value.TTL != 0
}

func keysOf(items []item) []node.Key {
	keys := make([]node.Key, len(items))
	for i := range items {
		keys[i] = items[i].key
	}
	return keys
}
