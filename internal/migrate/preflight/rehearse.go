package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// rehearse has each source reach its target and log in, with a key that the target must turn down.
func (c Checker) rehearse(ctx context.Context, p *Prepared) error {
	if c.ReadOnly {
		return nil
	}
	for _, route := range p.Routes {
		from, to := p.Snapshot.Node(route.From), p.Snapshot.Node(route.To)
		if route.Engine != engine.Classic || from.Keys.Total() == 0 {
			continue
		}
		db, key, err := c.smallKey(ctx, from, from.Slots.Minus(p.Snapshot.Open()))
		if err == nil && key.Bytes > 0 {
			transfer := node.Transfer{To: topology.MigrateAddr(from, to, c.Cluster.TLS != nil), Timeout: min(p.Snapshot.SafeNodeTimeout()/2, time.Second)}
			if err = c.Cluster.To(from).DB(db).Rehearse(ctx, transfer, key); err != nil {
				return failure.Refused.Errorf("%s cannot send keys to %s: %w", from, transfer.To, err).
					Next("check that the source can reach that address, and that the user may run MIGRATE on the source, and RESTORE-ASKING and SELECT on the target")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// smallKey finds a key that is cheap to send, or else returns one of no size.
func (c Checker) smallKey(ctx context.Context, n *topology.Node, slots slot.Set) (topology.DB, node.Key, error) {
	const slotsTried, keysPerSlot, small = 16, 4, 1 << 20
	filled := slots.Intersect(slot.KeysOf(n.SlotKeys)).Head(slotsTried).List()
	for _, db := range n.Keys.DBs() {
		conn := c.Cluster.To(n).DB(db)
		lists, err := conn.ListKeys(ctx, filled, keysPerSlot)
		keys := slices.Concat(lists...)
		if err == nil {
			err = conn.Measure(ctx, node.AsOwner, keys, keysPerSlot)
		}
		if len(keys) > 0 && node.IsUnavailable(err) { // only a small node gets this far without MEMORY
			return db, node.Key{Name: keys[0].Name, Bytes: 1}, nil
		}
		if err != nil {
			return 0, node.Key{}, fmt.Errorf("sampling %s: %w", text.Count(len(filled), "slot"), err)
		}
		if i := slices.IndexFunc(keys, func(k node.Key) bool { return k.Bytes > 0 && k.Bytes < small }); i >= 0 {
			return db, keys[i], nil
		}
	}
	return 0, node.Key{}, nil
}
