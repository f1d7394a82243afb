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
	primary *topology.Node // the primary that has it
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

// expiry is when the key ends, on ctl's clock. ahead is how far the cluster's clock is ahead of that.
func (it *item) expiry(ahead time.Duration) (at time.Time, expires bool) {
	if it.value.ExpiresAt != 0 {
		return time.UnixMilli(int64(it.value.ExpiresAt)).Add(-ahead), true
	}
	return it.value.TTL.After(it.read), it.value.TTL != 0
}

// mayHaveExpired allows for the time that a request takes.
func (it *item) mayHaveExpired(ahead time.Duration) bool {
	if it.value.TTL == 0 && it.value.ExpiresAt == 0 {
		return false
	}
	at, _ := it.expiry(ahead)
	return time.Until(at) < time.Second
}

func keysOf(items []item) []node.Key {
	keys := make([]node.Key, len(items))
	for i := range items {
		keys[i] = items[i].key
	}
	return keys
}
