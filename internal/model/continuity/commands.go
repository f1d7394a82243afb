package continuity

import (
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// effect is what one call of a command can do to the keys.
type effect int

const (
	removesMany effect = iota // any command that is not known to do less
	removesOne
	flushes
	changes   // it removes no key, and always counts as a change
	mayChange // it removes no key, and may do nothing
	arrives   // it stores a key for MIGRATE
	asks
	reads
	administers // it has nothing to do with keys
	runsOthers  // it runs commands that are counted by themselves
	effects
)

var effectOf = func() map[string]effect {
	table := map[string]effect{}
	for e, names := range map[effect]string{
		removesOne: `getdel getex delex delifeq rename renamenx move expire pexpire expireat pexpireat
			lpop rpop blpop brpop lmpop blmpop lmove blmove rpoplpush brpoplpush lrem ltrim spop srem smove
			hdel hgetdel hgetex hsetex hexpire hpexpire hexpireat hpexpireat
			zrem zpopmin zpopmax bzpopmin bzpopmax zmpop bzmpop zremrangebyscore zremrangebyrank zremrangebylex
			bitop sort sdiffstore sinterstore sunionstore zdiffstore zinterstore zunionstore zrangestore
			georadius georadiusbymember geosearchstore`,
		flushes: `flushall flushdb`,
		changes: `append decr decrby incr incrby incrbyfloat getset setex psetex mset restore
			hset hmset hincrby hincrbyfloat lpush rpush lset`,
		mayChange: `set setnx msetnx msetex setrange setbit bitfield copy persist hpersist hsetnx lpushx rpushx linsert
			sadd zadd zincrby geoadd pfadd pfmerge
			xadd xack xackdel xautoclaim xclaim xdel xdelex xgroup xreadgroup xsetid xtrim`,
		arrives:    `restore-asking`,
		asks:       `asking`,
		runsOthers: `eval evalsha fcall exec migrate`,
		administers: `acl auth bgrewriteaof bgsave client cluster command commandlog config dbsize discard echo function
			hello info lastsave latency memory module monitor multi ping psubscribe psync publish pubsub punsubscribe
			quit readonly readwrite replconf reset role save script select slowlog spublish ssubscribe subscribe
			sunsubscribe sync time unsubscribe unwatch wait waitaof`,
		reads: `dump exists expiretime keys object pexpiretime pttl randomkey scan sort_ro touch ttl type watch
			eval_ro evalsha_ro fcall_ro get getbit getrange lcs mget strlen substr bitcount bitfield_ro bitpos pfcount
			hexists hexpiretime hget hgetall hkeys hlen hmget hpexpiretime hpttl hrandfield hscan hstrlen httl hvals
			lindex llen lpos lrange scard sdiff sinter sintercard sismember smembers smismember srandmember sscan sunion
			zcard zcount zdiff zinter zintercard zlexcount zmscore zrandmember zrange zrangebylex zrangebyscore zrank
			zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore zunion
			geodist geohash geopos georadius_ro georadiusbymember_ro geosearch xinfo xlen xpending xrange xread xrevrange`,
		removesMany: `del unlink`,
	} {
		for _, name := range strings.Fields(names) {
			table[name] = e
		}
	}
	return table
}()

// parent takes "cluster" out of "cluster|setslot".
func parent(name string) string {
	command, _, _ := strings.Cut(name, "|")
	return command
}

// IsKnown is false of a command, such as a module's, of which only its server can say whether it writes.
func IsKnown(name string) bool {
	_, known := effectOf[parent(name)]
	return known
}

// tally is the calls between two marks.
type tally struct {
	calls [effects]int64
	// removing is the time spent in commands that can remove many keys.
	removing time.Duration
}

func tallyCalls(now, earlier topology.Calls) (t tally) {
	for name, count := range now {
		e, before := effectOf[parent(name)], earlier[name]
		ran := count.Ran - before.Ran
		switch {
		case count.ReadOnly:
			e = reads
		case e == changes || e == arrives:
			ran -= count.Errors - before.Errors
		case e == removesMany && ran > 0:
			t.removing += max(count.Took-before.Took, 0)
		}
		t.calls[e] += max(ran, 0)
	}
	return t
}

func (t tally) of(kinds ...effect) (calls int64) {
	for _, e := range kinds {
		calls += t.calls[e]
	}
	return calls
}

// mostDeleted bounds the keys that the calls removed, in two ways. No server deletes a key in less
// than a certain time. And each removed key counts as a change, so there are no more of them than
// the changes that other commands do not account for. That count is not exact after a save.
func (t tally) mostDeleted(allChanges int64, exact bool, held int64) int64 {
	const leastTimePerKey = 50 * time.Nanosecond
	many := t.of(removesMany)
	roundedAway := time.Duration(many) * time.Microsecond
	most := t.of(removesOne) + int64((t.removing+roundedAway)/leastTimePerKey)
	if t.of(flushes) > 0 { // it can take no time at all
		most += max(held, allChanges)
	}
	if !exact {
		return most
	}
	unexplained := allChanges - t.of(changes, arrives)
	return max(min(most, unexplained), t.of(removesOne, removesMany))
}
