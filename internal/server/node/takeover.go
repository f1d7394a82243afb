package node

import (
	"context"
	"strconv"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// LinkAge is for how long a replica has been connected to its primary, or 0 if it will not say.
func (c *Conn) LinkAge(ctx context.Context) time.Duration {
	for _, link := range clientsIn(c.do(ctx, "CLIENT", "LIST", "TYPE", "master")) {
		seconds, _ := strconv.Atoi(link["age"])
		return time.Duration(seconds) * time.Second
	}
	return 0
}

// readClock begins a script. It goes by INFO, since a user who may read that need not be allowed TIME.
const readClock = `local now = math.floor(tonumber(string.match(redis.call('INFO', 'server'), 'server_time_usec:(%d+)')) / 1000)
`

// ScriptClock is the node's time as TakeoverBefore will read it, and fails where that could not.
func (c *Conn) ScriptClock(ctx context.Context) (topology.UnixMilli, error) {
	now, err := c.do(ctx, "EVAL", readClock+"return now", 0).Uint64()
	return topology.UnixMilli(now), err
}

// TakeoverBefore is Takeover, unless the request comes too late, as to a node that was frozen, or the
// node's claim would not beat the rival epoch. A Redis 6.2 replica that has restarted has its primary's
// epoch for its own, and a node that has the highest cannot raise it.
func (c *Conn) TakeoverBefore(ctx context.Context, deadline topology.UnixMilli, rival topology.Epoch) error {
	const script = readClock + `if now > tonumber(ARGV[1]) then return redis.error_reply('` + tooLate + `') end
local epoch = tonumber(string.match(redis.call('CLUSTER', 'BUMPEPOCH').ok, '%d+'))
if epoch <= tonumber(ARGV[2]) then return redis.error_reply('ERR it cannot raise its epoch') end
return redis.call('CLUSTER', 'FAILOVER', 'TAKEOVER')`
	ctx, cancel := context.WithTimeout(ctx, c.pool.ConnectTimeout) // the caller has writes on hold
	defer cancel()
	return c.do(ctx, "EVAL", script, 0, uint64(deadline), uint64(rival)).Err()
}

const tooLate = "ERR the request to take over came too late"

// IsTakeoverRefused reports whether TakeoverBefore did nothing, and would do nothing again.
func IsTakeoverRefused(err error) bool { return IsReply(err) && !replyIs(err, tooLate) }
