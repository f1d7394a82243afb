package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// AwaitDemotion parks a request on a primary for that long. The server ends it with an error at the
// moment at which it becomes a replica, which is when it sends its clients to its heir.
func (c *Conn) AwaitDemotion(ctx context.Context, d time.Duration) error {
	const moreThanAnyHas = 1 << 20
	return c.do(ctx, "WAIT", moreThanAnyHas, d.Milliseconds()).Err()
}

// Reopened is a node that has been told, perhaps in vain, that slots of its shard are migrating.
type Reopened struct {
	Slots slot.Set // those that it has marked; none if it is a replica
	continuity.Promotion
}

// Reopen marks slots as migrating to their targets, and in the same round trip reads what clients can
// have done until then.
func (c *Conn) Reopen(ctx context.Context, targets map[topology.NodeID]slot.Set) (Reopened, error) {
	var commands []command
	var slots, marked []slot.Slot
	for target, its := range targets {
		slots = append(slots, its.List()...)
		commands = append(commands, setSlots(its.List(), Migrating, target)...)
	}
	commands = append(append(commands, markCommands...), command{"CLIENT", "LIST", "TYPE", "normal"})
	reading := c.beginReading()
	replies, err := c.send(ctx, commands)
	if err != nil {
		return Reopened{}, err
	}
	for i, s := range slots {
		if replies[i].Err() == nil {
			marked = append(marked, s)
		}
	}
	r := Reopened{Slots: slot.Of(marked...)}
	r.Now = reading.with(replies[len(slots) : len(replies)-1]).Mark(ctx)
	r.Clients = c.othersIn(ctx, replies[len(replies)-1])
	return r, nil
}

// Promotion only reads that.
func (c *Conn) Promotion(ctx context.Context) (continuity.Promotion, error) {
	r, err := c.Reopen(ctx, nil)
	return r.Promotion, err
}

// othersIn reads CLIENT LIST, leaving out this run. A node that will not say has a client that writes.
func (c *Conn) othersIn(ctx context.Context, list *redis.Cmd) (clients []continuity.Client) {
	if list.Err() != nil {
		return []continuity.Client{{LastCommand: "unknown"}}
	}
	others := slices.DeleteFunc(clientsIn(list), func(fields map[string]string) bool {
		return fields["name"] == c.pool.ClientName
	})
	joining := c.joiningReplicas(ctx, others)
	for _, fields := range others {
		if !joining[fields["id"]] {
			seconds, _ := strconv.Atoi(fields["idle"])
			clients = append(clients, continuity.Client{LastCommand: fields["cmd"], Idle: time.Duration(seconds) * time.Second})
		}
	}
	return clients
}

func clientsIn(list *redis.Cmd) (clients []map[string]string) {
	for fields := range clientLines(str(list.Val())) {
		clients = append(clients, maps.Clone(fields))
	}
	return clients
}

// joiningReplicas is for the old primary, which connects at this very moment and passes for a client
// until it asks to sync. It starts with PING, so only its next command tells them apart.
func (c *Conn) joiningReplicas(ctx context.Context, clients []map[string]string) (ids map[string]bool) {
	const handshake = 500 * time.Millisecond
	ids = map[string]bool{}
	_ = wait.Poll(ctx, handshake, func() error { // any that are left by then are clients
		var undecided command
		for _, fields := range clients {
			isNew := fields["age"] == "0" || fields["age"] == "1"
			if fields["cmd"] == "replconf" || fields["cmd"] == "psync" {
				ids[fields["id"]] = true
			} else if fields["cmd"] == "ping" && isNew {
				undecided = append(undecided, fields["id"])
			}
		}
		if len(undecided) == 0 {
			return nil
		}
		list := c.do(ctx, append(command{"CLIENT", "LIST", "ID"}, undecided...)...)
		clients = clientsIn(list)
		return errors.New("a new connection has only sent PING")
	})
	return ids
}
