package node

import (
	"cmp"
	"context"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// SlotState is an argument of CLUSTER SETSLOT.
type SlotState string

// The states.
const (
	Importing SlotState = "IMPORTING"
	Migrating SlotState = "MIGRATING"
	OwnedBy   SlotState = "NODE"
	Stable    SlotState = "STABLE"
)

func setSlot(s slot.Slot, state SlotState, peer topology.NodeID) command {
	if state == Stable {
		return command{"CLUSTER", "SETSLOT", int(s), string(state)}
	}
	return command{"CLUSTER", "SETSLOT", int(s), string(state), string(peer)}
}

// SetSlots sends one step for many slots in one round trip, so that the server rewrites its
// nodes.conf once for all of them.
func (c *Conn) SetSlots(ctx context.Context, slots []slot.Slot, state SlotState, peer topology.NodeID) error {
	_, err := c.sendAll(ctx, setSlots(slots, state, peer))
	return err
}

// TakeSlots makes the node the owner of slots that it imports. The steps queue behind a write that
// changes nothing, because Redis holds writes during a manual failover, but not SETSLOT: the old
// primary would keep the slots, or win its whole shard back with its new epoch.
func (c *Conn) TakeSlots(ctx context.Context, slots []slot.Slot) error {
	return c.sendBehindWrite(ctx, slots, setSlots(slots, OwnedBy, c.id))
}

// TakeSlotsAtOnce is TakeSlots with one broadcast for them all. A claim is broadcast only if its slot
// is marked, so all but the last lose their marks first, in a transaction that no client can see into.
// The last claim raises the epoch.
func (c *Conn) TakeSlotsAtOnce(ctx context.Context, slots []slot.Slot) error {
	steps := []command{{"MULTI"}}
	for i, s := range slots {
		if i < len(slots)-1 {
			steps = append(steps, setSlot(s, Stable, ""))
		}
		steps = append(steps, setSlot(s, OwnedBy, c.id))
	}
	err := c.sendBehindWrite(ctx, slots, append(steps, command{"EXEC"}))
	if IsOutOfMemory(err) { // a node that has filled up takes no transaction, and has run none of it
		return c.TakeSlots(ctx, slots)
	}
	return err
}

func (c *Conn) sendBehindWrite(ctx context.Context, slots []slot.Slot, steps []command) error {
	replies, err := c.send(ctx, append([]command{c.idleWrite(slot.Of(slots...))}, steps...))
	if err != nil {
		return err
	}
	// The write is there only to wait. A node that has stepped down refuses the steps.
	return cmp.Or(c.firstError(replies[1:]), c.firstRefusal(array(replies[len(replies)-1].Val())))
}

// ClaimImported makes the node the owner of slots that it imports, with the highest epoch, and
// sends nothing to its replicas. The write aborts the transaction on a node that is no longer an
// importing primary.
func (c *Conn) ClaimImported(ctx context.Context, slots slot.Set) error {
	results, err := c.transact(ctx, AsImporter, []command{
		c.idleWrite(slots), {"CLUSTER", "BUMPEPOCH"}, withSlots("DELSLOTS", slots), withSlots("ADDSLOTS", slots),
	})
	return cmp.Or(c.firstRefusal(results), err)
}

// idleWrite is a write with no effect, in one of the slots if there are any.
func (c *Conn) idleWrite(slots slot.Set) command {
	var keys []Key
	if !slots.Empty() {
		keys = []Key{MissingKey(slots)}
	}
	return c.migrateCommand(Transfer{To: topology.UnusedPeerAddr(c.addr), copy: true}, keys)
}

func setSlots(slots []slot.Slot, state SlotState, peer topology.NodeID) []command {
	commands := make([]command, len(slots))
	for i, s := range slots {
		commands[i] = setSlot(s, state, peer)
	}
	return commands
}

func withSlots(subcommand string, slots slot.Set) command {
	args := command{"CLUSTER", subcommand}
	for s := range slots.Each() {
		args = append(args, int(s))
	}
	return args
}

// AddSlots makes the node claim slots that have no owner in its view.
func (c *Conn) AddSlots(ctx context.Context, slots slot.Set) error {
	if slots.Empty() {
		return nil
	}
	return c.do(ctx, withSlots("ADDSLOTS", slots)...).Err()
}

// DelSlots makes the node forget who owns the slots. It keeps any keys that it has in them.
func (c *Conn) DelSlots(ctx context.Context, slots slot.Set) error {
	if slots.Empty() {
		return nil
	}
	return c.do(ctx, withSlots("DELSLOTS", slots)...).Err()
}

// BumpEpoch gives the node the highest epoch it knows of, so that its claims win.
func (c *Conn) BumpEpoch(ctx context.Context) error { return c.do(ctx, "CLUSTER", "BUMPEPOCH").Err() }

// Epochs is a primary's own epoch, and the highest that a node has heard of.
type Epochs struct{ Own, Highest topology.Epoch }

// Epochs reads them.
func (c *Conn) Epochs(ctx context.Context) (Epochs, error) {
	reply := c.do(ctx, "CLUSTER", "INFO")
	in := parseInfo(reply)
	return Epochs{topology.Epoch(in.int("cluster_my_epoch")), topology.Epoch(in.int("cluster_current_epoch"))}, reply.Err()
}
