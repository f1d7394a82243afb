package node

import (
	"sync"
	"sync/atomic"

	"github.com/ctl/ctl/internal/model/continuity"
)

// ownCalls counts the commands of copies in pieces that, from a client, could remove keys.
type ownCalls struct {
	mu  sync.Mutex
	ran map[string]int64
}

// add counts commands unless err leaves it open whether they ran. It returns err.
func (o *ownCalls) add(name string, count int, err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ran == nil {
		o.ran = map[string]int64{}
	}
	if err == nil {
		o.ran[name] += int64(count)
	}
	return err
}

// TakeOwnCalls returns those counts since it was last called.
func (c *Conn) TakeOwnCalls() continuity.Own {
	c.own.mu.Lock()
	defer c.own.mu.Unlock()
	own := continuity.Own{Calls: c.own.ran}
	c.own.ran = nil
	return own
}

// migrates counts the MIGRATEs that this run has sent to one address, and those whose round trip has ended.
type migrates struct{ sent, ended atomic.Int64 }

func (c *Conn) migrates() *migrates {
	counts, _ := c.pool.migrates.LoadOrStore(c.addr, &migrates{})
	return counts.(*migrates)
}

// countMigrates is for commands that are about to be sent. The caller calls ended after their round trip.
func (c *Conn) countMigrates(commands ...command) (ended func()) {
	var count int64
	for _, args := range commands {
		if args[0] == "MIGRATE" {
			count++
		}
	}
	if count == 0 {
		return func() {}
	}
	counts := c.migrates()
	counts.sent.Add(count)
	return func() { counts.ended.Add(count) }
}
