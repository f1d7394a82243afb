package node

import (
	"context"
	"slices"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

// Census counts a primary's keys by slot. It asks about the node's own and open slots only, in
// one transaction with DBSIZE so that writes cannot blur the sum, and about all if that is short.
func (c *Conn) Census(ctx context.Context, n *topology.Node) error {
	n.SlotKeys = map[slot.Slot]int64{}
	dbs := n.Keys.DBs()
	if n.Keys.Total() == 0 && n.Allowed(topology.CheckVitals) {
		return nil
	}
	for _, db := range dbs {
		counts, missing, err := c.DB(db).countAtOnce(ctx, n.Slots.Union(n.Marked()))
		if err == nil && missing > 0 {
			counts, missing, err = c.DB(db).countAtOnce(ctx, slot.All())
		}
		if IsDenied(err) || IsUnsupported(err) {
			noteDenied(n, topology.CheckKeys, err)
			return nil
		}
		if err != nil {
			return err
		}
		for s, keys := range counts {
			n.SlotKeys[s] += keys
		}
		n.Hidden += max(missing, 0)
	}
	return nil
}

func countCommands(slots slot.Set) []command {
	commands := make([]command, 0, slots.Len()+1)
	for s := range slots.Each() {
		commands = append(commands, command{"CLUSTER", "COUNTKEYSINSLOT", int(s)})
	}
	return commands
}

// countAtOnce also returns how many of the database's keys the counts leave unexplained.
func (c *Conn) countAtOnce(ctx context.Context, slots slot.Set) (counts map[slot.Slot]int64, missing int64, err error) {
	results, err := c.transact(ctx, append(countCommands(slots), command{"DBSIZE"}))
	if err != nil {
		return nil, 0, err
	}
	counts, missing = map[slot.Slot]int64{}, integer(results[len(results)-1])
	for i, s := range slots.List() {
		if keys := integer(results[i]); keys > 0 {
			counts[s] = keys
			missing -= keys
		}
	}
	return counts, missing, nil
}

// Reveal finds the slots of n's hidden keys. Redis 8 counts keys only in slots that it owns or
// imports, so each other slot is marked, counted and unmarked inside a transaction, which leaves
// no trace even if ctl dies. Valkey hides nothing, and must never get SETSLOT in a transaction.
func (c *Conn) Reveal(ctx context.Context, n *topology.Node, peer topology.NodeID) error {
	if n.Hidden == 0 || n.Server.Flavor != topology.Redis {
		return nil
	}
	const slotsPerTransaction = 512
	for chunk := range slices.Chunk(slot.All().Minus(n.Slots).Minus(n.Marked()).List(), slotsPerTransaction) {
		var commands []command
		for _, s := range chunk {
			commands = append(commands,
				setSlot(s, Importing, peer), command{"CLUSTER", "COUNTKEYSINSLOT", int(s)}, setSlot(s, Stable, ""))
		}
		results, err := c.transact(ctx, commands)
		if err != nil {
			return err
		}
		for i, s := range chunk {
			if keys := integer(results[3*i+1]); keys > 0 {
				n.SlotKeys[s] = keys
				n.Hidden = max(n.Hidden-keys, 0)
			}
		}
	}
	return nil
}

// CountKeys counts this database's keys in each slot that has any.
func (c *Conn) CountKeys(ctx context.Context, slots slot.Set) (map[slot.Slot]int64, error) {
	replies, err := c.sendAll(ctx, countCommands(slots))
	if err != nil {
		return nil, err
	}
	counts := map[slot.Slot]int64{}
	for i, s := range slots.List() {
		if keys := integer(replies[i].Val()); keys > 0 {
			counts[s] = keys
		}
	}
	return counts, nil
}
