package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/topology"
)

// Activity is what else has changed the keys of some nodes since a run began.
type Activity struct {
	Wrote   bool // a client has written
	Removed bool // a client has run a command that can remove keys
	Flushed bool // a destination was emptied
	// Lapsed is the keys and hash fields that have expired, and the keys that sources have evicted.
	Lapsed int64

	own map[ownCall]int64
}

// ownCall is a command that the run itself has sent to one process.
type ownCall struct{ process, name string }

// Ran records commands of the run's own, which must not excuse a shortfall as a client's would.
func (l *Ledger) Ran(n *topology.Node, calls map[string]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, count := range calls {
		l.own[ownCall{n.RunID, name}] += count
	}
}

// NoActivity is an Activity to add nodes to, which leaves out the run's own commands.
func (l *Ledger) NoActivity() Activity {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Activity{own: maps.Clone(l.own)}
}

// Any command that is in neither list is taken to remove keys, which can hide a shortfall but
// never raises a false alarm.
var (
	leavesKeys = strings.Fields(`acl asking auth bgsave client cluster command config dbsize discard dump echo eval evalsha exec
		exists fcall function get hello hget hgetall hlen hmget hscan info keys latency llen lrange memory mget migrate multi ping
		psync pttl publish quit readonly replconf restore restore-asking role save scan scard script select sismember slowlog smembers
		strlen subscribe sync time ttl type unwatch wait watch xlen xrange zcard zrange zscore
		bitcount bitfield_ro bitpos commandlog eval_ro evalsha_ro expiretime fcall_ro geodist geohash geopos georadius_ro
		georadiusbymember_ro geosearch getbit getrange hexists hexpiretime hkeys hpexpiretime hpttl hrandfield hstrlen httl hvals
		lastsave lcs lindex lpos module monitor object pexpiretime pfcount psubscribe pubsub punsubscribe randomkey readwrite reset
		sdiff sinter sintercard smismember sort_ro spublish srandmember sscan ssubscribe substr sunion sunsubscribe touch
		unsubscribe waitaof xinfo xpending xread xrevrange zcount zdiff zinter zintercard zlexcount zmscore zrandmember
		zrangebylex zrangebyscore zrank zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zunion`)
	onlyAddsKeys = strings.Fields(`append decr decrby hincrby hmset hset incr incrby lpush mset pfadd psetex rpush sadd set
		setbit setex setnx xadd zadd zincrby`)
)

// Baseline is a node's counters when the run began, which are all zero for a process that has started since.
func Baseline(start *topology.Snapshot, id topology.NodeID, now topology.Vitals) topology.Facts {
	if before := start.Node(id); before != nil && before.RunID == now.RunID {
		return before.Facts
	}
	return topology.Facts{}
}

// Add counts what one node has done since the start.
func (a *Activity) Add(start *topology.Snapshot, id topology.NodeID, now topology.Facts, isDestination bool) {
	before := Baseline(start, id, now.Vitals)
	a.Lapsed += max(now.Expired-before.Expired, 0)
	if !isDestination || now.Memory.IsCache {
		a.Lapsed += max(now.Memory.Evicted-before.Memory.Evicted, 0)
	}
	// Counters that went down were reset, and hide whatever ran before that.
	if now.Calls["info"].Ran < before.Calls["info"].Ran {
		a.Wrote, a.Removed = true, true
	}
	a.Wrote = a.Wrote || now.Calls == nil // without counters nothing is proved, and nothing excused
	for name, count := range now.Calls {
		command, _, _ := strings.Cut(name, "|")
		switch {
		case count.Ran == before.Calls[name].Ran+a.own[ownCall{now.RunID, name}], count.Ran == 0:
		case strings.Contains(name, "flush") && command != "script" && command != "function" && isDestination:
			a.Flushed = true
		case slices.Contains(leavesKeys, command):
		case slices.Contains(onlyAddsKeys, command):
			a.Wrote = true
		default:
			a.Wrote, a.Removed = true, true
		}
	}
}

// Explains reports whether that many keys can have gone without being lost.
func (a Activity) Explains(missing int64) bool {
	return missing == 0 || (!a.Flushed && (a.Removed || missing <= a.Lapsed))
}
