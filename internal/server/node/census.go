package node

import (
	"cmp"
	"context"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Census counts a primary's keys by slot, and those that no slot's count explains. Where that is
// denied there are no counts, so whatever moves keys first requires CheckKeys.
func (c *Conn) Census(ctx context.Context, n *topology.Node) error {
	n.SlotKeys = map[slot.Slot]int64{}
	if n.Keys.Total() == 0 && n.Allowed(topology.CheckVitals) {
		return nil
	}
	for _, db := range n.Keys.DBs() {
		counts, hidden, err := c.DB(db).censusOfDB(ctx, n)
		if IsUnavailable(err) {
			noteDenied(n, topology.CheckKeys, err)
			return nil
		}
		if err != nil {
			return err
		}
		for s, keys := range counts {
			n.SlotKeys[s] += keys
		}
		n.Hidden += max(hidden, 0)
	}
	return nil
}

// CensusOfReplica finds out whose keys a replica holds, if it has no link to vouch for them.
func (c *Conn) CensusOfReplica(ctx context.Context, n *topology.Node) error {
	slots := n.View.SlotsOf(n.Primary)
	if n.Replication.LinkUp || n.Keys.Total() == 0 || slots.Empty() {
		return nil
	}
	counts, err := c.CountEverywhere(ctx, n.Keys.DBs(), slots)
	if n.OtherShardsKeys = len(counts) == 0; IsReply(err) { // keys that cannot be counted are not trusted
		return nil
	}
	return err
}

// censusOfDB asks about the node's own and open slots, in one transaction with DBSIZE so that
// writes cannot blur the sum, and about all slots if that is short.
func (c *Conn) censusOfDB(ctx context.Context, n *topology.Node) (counts map[slot.Slot]int64, hidden int64, err error) {
	if n.Memory.Tight() || !n.Allowed(topology.CheckVitals) {
		return c.censusOfFullNode(ctx, n)
	}
	if counts, hidden, err = c.countAtOnce(ctx, n.Slots.Union(n.Marked())); err == nil && hidden > 0 {
		return c.countAtOnce(ctx, slot.All())
	}
	return counts, hidden, err
}

// censusOfFullNode is for a node that would evict keys to hold a transaction's queue.
func (c *Conn) censusOfFullNode(ctx context.Context, n *topology.Node) (counts map[slot.Slot]int64, hidden int64, err error) {
	counts, unexplained, changes, err := c.countGently(ctx)
	if err != nil {
		return nil, 0, err
	}
	mayHide := n.Dialect == topology.RedisAtomic
	if changes == 0 || !mayHide {
		return counts, unexplained - changes, nil
	}
	notOwned := slot.KeysOf(counts).Union(n.Marked()).Minus(n.Slots)
	hidden, err = c.countHidden(ctx, notOwned)
	if IsReply(err) {
		return counts, unexplained - changes, nil
	}
	return counts, hidden, err
}

// countGently asks about every slot while writes go on. The counts and the node's total may
// differ by as many keys as there were changes meanwhile.
func (c *Conn) countGently(ctx context.Context) (counts map[slot.Slot]int64, unexplained, changes int64, err error) {
	look := func() (keys, changes int64, err error) {
		replies, err := c.sendAll(ctx, []command{{"INFO"}, {"DBSIZE"}})
		if err != nil {
			return 0, 0, err
		}
		in := parseInfo(replies[0])
		return integer(replies[1].Val()), in.int("rdb_changes_since_last_save") + in.int("expired_keys") + in.int("evicted_keys"), nil
	}
	unexplained, changesBefore, err := look()
	if err != nil {
		return nil, 0, 0, err
	}
	counts = map[slot.Slot]int64{}
	const slotsPerTrip = 2048
	for part := range slices.Chunk(slot.All().List(), slotsPerTrip) {
		some, err := c.CountKeys(ctx, slot.Of(part...))
		if err != nil {
			return nil, 0, 0, err
		}
		for s, count := range some {
			counts[s] = count
			unexplained -= count
		}
	}
	_, changesAfter, err := look()
	if changesAfter < changesBefore { // a save has reset the counter, so any key may have changed
		return counts, unexplained, max(unexplained, 1), err
	}
	return counts, unexplained, changesAfter - changesBefore, err
}

// countHidden is exact however busy the node is: one command counts all the slots that it owns,
// so the transaction is short. For a moment the reply takes up to 130 bytes a slot, which is why
// a node whose keys are not changing, and that would otherwise evict nothing, is not asked.
func (c *Conn) countHidden(ctx context.Context, notOwned slot.Set) (hidden int64, err error) {
	commands := append(countCommands(notOwned), slotStats(slot.All().Ranges()[0]), command{"DBSIZE"})
	results, err := c.transact(ctx, AsOwner, commands)
	if err = cmp.Or(err, c.firstRefusal(results)); err != nil {
		return 0, err
	}
	counts := map[slot.Slot]int64{}
	if err := c.addStats(counts, array(results[notOwned.Len()]), statKeys); err != nil {
		return 0, err
	}
	for i, s := range notOwned.List() {
		counts[s] = integer(results[i])
	}
	hidden = integer(results[len(results)-1])
	for _, keys := range counts {
		hidden -= keys
	}
	return hidden, nil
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
	results, err := c.transact(ctx, AsOwner, append(countCommands(slots), command{"DBSIZE"}))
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
	slotsPerTransaction := 1024
	if n.Memory.Tight() {
		slotsPerTransaction = 16
	}
	for chunk := range slices.Chunk(slot.All().Minus(n.Slots).Minus(n.Marked()).List(), slotsPerTransaction) {
		if n.Hidden == 0 {
			break
		}
		var commands []command
		for _, s := range chunk {
			commands = append(commands,
				setSlot(s, Importing, peer), command{"CLUSTER", "COUNTKEYSINSLOT", int(s)}, setSlot(s, Stable, ""))
		}
		results, err := c.transact(ctx, AsOwner, commands)
		if err != nil {
			return err
		}
		// The peer has stopped being a primary, or the node has. The keys stay hidden, which is not none.
		if c.firstRefusal(results) != nil {
			return nil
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

// CountEverywhere is CountKeys added up over the databases.
func (c *Conn) CountEverywhere(ctx context.Context, dbs []topology.DB, slots slot.Set) (map[slot.Slot]int64, error) {
	total := map[slot.Slot]int64{}
	for _, db := range dbs {
		counts, err := c.DB(db).CountKeys(ctx, slots)
		if err != nil {
			return nil, err
		}
		for s, keys := range counts {
			total[s] += keys
		}
	}
	return total, nil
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
