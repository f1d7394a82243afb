package node

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/topology"
)

// calls is nil if the server did not say.
func (in info) calls() (calls topology.Calls) {
	for name := range in {
		command, isCount := strings.CutPrefix(name, "cmdstat_")
		if !isCount {
			continue
		}
		if calls == nil {
			calls = topology.Calls{}
		}
		calls[command] = topology.CallCount{
			Ran: in.part(name, "calls"), Errors: in.part(name, "failed_calls"), Refused: in.part(name, "rejected_calls"),
			Took: time.Duration(in.part(name, "usec")) * time.Microsecond,
		}
	}
	return calls
}

// callsIn reads INFO commandstats, and asks the server once about each command that ctl does not know.
// endedBefore is the run's MIGRATEs that had ended when the request was sent.
func (c *Conn) callsIn(ctx context.Context, reply *redis.Cmd, endedBefore int64) topology.Calls {
	calls := parseInfo(reply).calls()
	if count := calls["migrate"]; calls != nil {
		count.Own = topology.OwnCalls{AtLeast: endedBefore, AtMost: c.migrates().sent.Load()}
		calls["migrate"] = count
	}
	var unasked []string
	for name := range calls {
		if _, asked := c.pool.readOnly.Load(name); !asked && !continuity.IsKnown(name) {
			unasked = append(unasked, name)
		}
	}
	if len(unasked) > 0 {
		kinds, _ := c.Commands(ctx, unasked) // without an answer, they count as writes
		for _, name := range unasked {
			c.pool.readOnly.Store(name, kinds[name] == ReadsKeys)
		}
	}
	for name, count := range calls {
		if readOnly, _ := c.pool.readOnly.Load(name); readOnly == true {
			count.ReadOnly = true
			calls[name] = count
		}
	}
	return calls
}

var markCommands = []command{{"INFO"}, {"INFO", "commandstats"}}

// Reading is a mark that has not been parsed, for a caller that will seldom need it.
type Reading struct {
	conn     *Conn
	replies  []*redis.Cmd // to INFO, the second with the counts of commands
	migrates int64        // the run's own that had ended before
}

// beginReading comes before the request.
func (c *Conn) beginReading() Reading { return Reading{conn: c, migrates: c.migrates().ended.Load()} }

func (r Reading) with(replies []*redis.Cmd) Reading {
	r.replies = replies
	return r
}

// Stream parses only that of a brief reading.
func (r Reading) Stream() topology.Replication { return parseInfo(r.replies[0]).replication() }

// ReadBriefly takes a reading of the node's stream, its clients and its commands, at half the cost.
func (c *Conn) ReadBriefly(ctx context.Context) (Reading, error) {
	reading := c.beginReading()
	replies, err := c.sendAll(ctx, []command{
		{"INFO", "replication"}, {"INFO", "commandstats"}, {"INFO", "server"}, {"INFO", "clients"}, {"INFO", "stats"},
	})
	return reading.with(replies), err
}

// Mark parses it.
func (r Reading) Mark(ctx context.Context) continuity.Mark {
	c := r.conn
	return continuity.Mark{Node: c.id, Vitals: parseInfo(r.replies...).vitals(c.pool.Caches), Calls: c.callsIn(ctx, r.replies[1], r.migrates)}
}

// Read takes a reading.
func (c *Conn) Read(ctx context.Context) (Reading, error) {
	reading := c.beginReading()
	replies, err := c.sendAll(ctx, markCommands)
	return reading.with(replies), err
}

// Mark reads the vitals together with the counts of commands.
func (c *Conn) Mark(ctx context.Context) (continuity.Mark, error) {
	reading, err := c.Read(ctx)
	if err != nil {
		return continuity.Mark{}, err
	}
	return reading.Mark(ctx), nil
}

// Status is a node's view and its mark at one moment.
type Status struct {
	View *topology.View
	continuity.Mark
}

// Status reads them in one round trip.
func (c *Conn) Status(ctx context.Context) (Status, error) {
	reading := c.beginReading()
	replies, err := c.sendAll(ctx, append([]command{{"CLUSTER", "NODES"}}, markCommands...))
	if err != nil {
		return Status{}, err
	}
	view, err := c.parseView(replies[0])
	if err != nil {
		return Status{}, err
	}
	mark := reading.with(replies[1:]).Mark(ctx)
	mark.Node, mark.Share = view.Self, continuity.ShareOf(view.Me())
	return Status{view, mark}, nil
}
