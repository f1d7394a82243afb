package node

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"
)

// Applications write "never" as the last millisecond that a server can count, 292 million years from
// now. MIGRATE sends the time that is left, and RESTORE adds that to a clock which has moved on. The sum
// overflows, and the server acknowledges the key and drops it.
//
// So such a key is parked: it travels with an expiry that is some centuries earlier, and then gets its
// own back. If ctl dies in between, the key only lacks those centuries.
const (
	century TTL = 100 * 365 * 24 * 60 * 60 * 1000
	// leastFar allows for today's date, and for any clock that a server may have.
	leastFar    TTL = math.MaxInt64 - 2*century
	parkedBy    TTL = 3 * century
	leastParked     = leastFar - parkedBy
)

// IsFar reports whether a server's clock could overflow if it added t.
func (t TTL) IsFar() bool { return t >= leastFar }

// Parked is t, or something safe in its place.
func (t TTL) Parked() TTL {
	if t.IsFar() {
		return t - parkedBy
	}
	return t
}

// farEnd is when a far key expires. A time within seconds of the last one is taken to be that.
func (t TTL) farEnd(now time.Time) int64 {
	const inaccuracy = 5000
	if int64(t) > math.MaxInt64-now.UnixMilli()-inaccuracy {
		return math.MaxInt64
	}
	return now.UnixMilli() + int64(t)
}

// RestoreArgs is how RESTORE has to be given t: as the time that is left, or with ABSTTL.
func (t TTL) RestoreArgs() (milliseconds int64, absolute bool) {
	if t.IsFar() {
		return t.farEnd(time.Now()), true
	}
	return int64(t), false
}

// setExpiry falls back on RESTORE, which any user who moves keys may run.
const setExpiry = `local r = redis.pcall
local function setExpiry(key, command, time, ...)
  if r(command, key, time) ~= 1 then redis.call('restore', key, time, r('dump', key), 'replace', ...) end
end
`

// parkFarKeys runs right before a MIGRATE, on the given keys or else the slot's, so that no client
// can set such an expiry in between. Lua's numbers round these times to about a second.
var parkFarKeys = setExpiry + fmt.Sprintf(`local keys, parked = ARGV, {}
local slot = table.remove(keys)
if #keys == 0 then keys = r('cluster', 'getkeysinslot', slot, 4096) end
local type = type
for i = 1, #keys do
  local ttl = r('pttl', keys[i])
  if type(ttl) == 'number' and ttl >= %d then
    if ttl >= %d then setExpiry(keys[i], 'pexpire', string.format('%%.0f', ttl - %d)) end
    parked[#parked + 1] = keys[i]
  end
end
return parked`, leastParked, leastFar, parkedBy)

// unlessNoneExpires spares a server that has no expiring key the look at each.
const unlessNoneExpires = `local keyspace = redis.pcall('info', 'keyspace')
if type(keyspace) == 'string' and not keyspace:find('expires=[1-9]') then return {} end
`

var parkIfAnyExpires = unlessNoneExpires + parkFarKeys

// parkScript is the one of the two that is likely to be quicker.
func (t Transfer) parkScript(b Batch) string {
	const costOfInfo = 20 // in keys
	if t.NoneExpire && len(b.Keys) > costOfInfo {
		return parkIfAnyExpires
	}
	return parkFarKeys
}

// Park does by itself what comes before each MIGRATE, for a caller that must know first whether it works.
func (c *Conn) Park(ctx context.Context, access Access, b Batch) error {
	replies, err := c.sendPerKey(ctx, access, []command{b.script(parkFarKeys)})
	return cmp.Or(err, c.firstError(replies))
}

// unparkKey leaves alone a key that a client has given another expiry.
var unparkKey = setExpiry + fmt.Sprintf(`local ttl = r('pttl', KEYS[1])
if ttl >= %d and ttl < %d then setExpiry(KEYS[1], 'pexpireat', ARGV[1], 'absttl') end
return 1`, leastParked, leastFar)

// Unpark gives those of the keys that are parked their own expiry again.
func (c *Conn) Unpark(ctx context.Context, keys []Key) error {
	if len(keys) == 0 {
		return nil
	}
	lifetimes, err := c.LifetimesAs(ctx, AsImporter, keys)
	var commands []command
	for i, life := range lifetimes {
		if life.TTL >= leastParked && life.TTL < leastFar {
			own := min(life.TTL, math.MaxInt64-parkedBy) + parkedBy
			commands = append(commands, command{"EVAL", unparkKey, 1, keys[i].Name, own.farEnd(time.Now())})
		}
	}
	if err != nil || len(commands) == 0 {
		return err
	}
	replies, err := c.sendPerKey(ctx, AsImporter, commands)
	return c.own.add("pexpireat", len(commands), cmp.Or(err, c.firstError(replies)))
}

// RunsScripts reports whether the user may run EVAL.
func (c *Conn) RunsScripts(ctx context.Context) (bool, error) {
	err := c.do(ctx, "EVAL", "return 1", 0).Err()
	if IsReply(err) && !IsPassing(err) {
		return false, nil
	}
	return err == nil, err
}
