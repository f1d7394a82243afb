package testbed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
)

// roles is what an application uses its keys for.
var roles = []struct {
	name   string
	next   func(k *key, random *rand.Rand, serial int) command
	paired bool
}{
	{name: "value", next: nextForValue},
	{name: "flag", next: nextForFlag},
	{name: "lock", next: nextForLock},
	{name: "session", next: nextForSession},
	{name: "counter", next: nextForCounter},
	{name: "hash", next: nextForHash},
	{name: "queue", next: nextForQueue},
	{name: "stream", next: nextForStream},
	{name: "pair", next: nextForPair, paired: true},
}

// newKeys names the keys like {tag}app:seed:role:number.
func newKeys(load Workload) (keys []*key) {
	const keysOfARole, stride = 96, 7919 // a prime, which spreads the keys over any number of slots
	slots := load.Slots.List()
	if len(slots) == 0 {
		slots = slot.All().List()
	}
	for i, role := range roles {
		for n := range keysOfARole {
			tag := Tag(slots[(i*keysOfARole+n)*stride%len(slots)])
			name := fmt.Sprintf("%sapp:%d:%s:%d", tag, load.Seed, role.name, n)
			k := &key{name: name, number: n, next: role.next, possible: []value{{}}}
			keys = append(keys, k)
			if role.paired {
				k.partner = &key{name: name + ":partner", number: n, possible: []value{{}}}
				keys = append(keys, k.partner)
			}
		}
	}
	return keys
}

func (k *key) command(effect func(value) (value, any), args ...any) command {
	return command{keys: []*key{k}, args: args, effect: effect}
}

func nextForValue(k *key, _ *rand.Rand, serial int) command { return set(k, serial, 0) }

// A flag is deleted and created in turn.
func nextForFlag(k *key, random *rand.Rand, serial int) command {
	if random.IntN(2) == 0 {
		return k.command(deletion, "DEL", k.name)
	}
	return set(k, serial, 0)
}

// A lock expires within a second, unless it is released.
func nextForLock(k *key, random *rand.Rand, serial int) command {
	if random.IntN(4) == 0 {
		return k.command(deletion, "DEL", k.name)
	}
	return set(k, serial, time.Duration(200+random.IntN(800))*time.Millisecond)
}

// A session keeps its first expiry, so that no later write hides the loss of it.
func nextForSession(k *key, _ *rand.Rand, serial int) command {
	if !k.latest().exists() {
		return set(k, serial, time.Hour)
	}
	return k.command(func(v value) (value, any) {
		if !v.exists() {
			return v, nil
		}
		old := v.number
		v.number = serial
		return v, old
	}, "SET", k.name, serial, "XX", "KEEPTTL", "GET")
}

// set asks for the old value, or it would cover up whatever had happened to that.
func set(k *key, number int, lifetime time.Duration) command {
	args := []any{"SET", k.name, number, "GET"}
	if lifetime > 0 {
		args = append(args, "PX", lifetime.Milliseconds())
	}
	return k.command(func(v value) (value, any) {
		after := value{kind: "string", number: number, lifetime: lifetime}
		if !v.exists() {
			return after, nil
		}
		return after, v.number
	}, args...)
}

func deletion(v value) (value, any) {
	if v.exists() {
		return value{}, 1
	}
	return value{}, 0
}

func increment(v value) (value, any) {
	return value{kind: "string", number: v.number + 1}, v.number + 1
}

func nextForCounter(k *key, _ *rand.Rand, _ int) command { return k.command(increment, "INCR", k.name) }

const pairScript = "return redis.call('INCR', KEYS[1]) + redis.call('INCR', KEYS[2])"

func nextForPair(k *key, random *rand.Rand, _ int) command {
	both := []*key{k, k.partner}
	if random.IntN(5) == 0 {
		return command{keys: both, args: []any{"DEL", k.name, k.partner.name}, effect: deletion}
	}
	return command{keys: both, args: []any{"EVAL", pairScript, 2, k.name, k.partner.name}, effect: increment}
}

func nextForHash(k *key, random *rand.Rand, serial int) command {
	if !k.latest().exists() {
		return k.command(editHash(func(fields map[string]int) int {
			return setFields(fields, serial, "a", "b", "c")
		}), "HSET", k.name, "a", serial, "b", serial, "c", serial)
	}
	field := string(rune('a' + random.IntN(5)))
	switch random.IntN(4) {
	case 0:
		return k.command(editHash(func(fields map[string]int) int {
			before := len(fields)
			delete(fields, field)
			return before - len(fields)
		}), "HDEL", k.name, field)
	case 1:
		return k.command(editHash(func(fields map[string]int) int {
			return setFields(fields, serial, field)
		}), "HSET", k.name, field, serial)
	}
	return k.command(editHash(func(fields map[string]int) int {
		fields[field]++
		return fields[field]
	}), "HINCRBY", k.name, field, 1)
}

func setFields(fields map[string]int, number int, names ...string) (added int) {
	before := len(fields)
	for _, name := range names {
		fields[name] = number
	}
	return len(fields) - before
}

func editHash(edit func(fields map[string]int) (reply int)) func(value) (value, any) {
	return func(v value) (value, any) {
		fields := map[string]int{}
		maps.Copy(fields, v.fields)
		reply := edit(fields)
		if len(fields) == 0 {
			return value{}, reply
		}
		return value{kind: "hash", fields: fields}, reply
	}
}

func nextForQueue(k *key, random *rand.Rand, serial int) command {
	const longest = 8
	if random.IntN(longest) >= len(k.latest().items) {
		return k.command(func(v value) (value, any) {
			return value{kind: "list", items: append(slices.Clone(v.items), serial)}, len(v.items) + 1
		}, "RPUSH", k.name, serial)
	}
	return k.command(func(v value) (value, any) {
		switch len(v.items) {
		case 0:
			return v, nil
		case 1:
			return value{}, v.items[0]
		}
		return value{kind: "list", items: v.items[1:]}, v.items[0]
	}, "LPOP", k.name)
}

// A stream's consumer lags, so that there are entries both undelivered and pending.
func nextForStream(k *key, _ *rand.Rand, _ int) command {
	const longest, lag = 30, 2
	switch v := k.latest(); {
	case !v.exists():
		return k.command(createGroup, "XGROUP", "CREATE", k.name, "group", "0", "MKSTREAM")
	case v.added == longest:
		return k.command(deletion, "DEL", k.name)
	case v.added-v.delivered < lag:
		return addEntry(k, v.added+1)
	case v.delivered-v.acknowledged < lag:
		return readEntry(k, v.delivered+1)
	default:
		return acknowledgeEntry(k, v.acknowledged+1)
	}
}

func createGroup(value) (value, any) { return value{kind: "stream"}, "OK" }

func addEntry(k *key, n int) command {
	return k.command(func(v value) (value, any) {
		if !v.exists() {
			return v, nil
		}
		v.added = n
		return v, entryID(n)
	}, "XADD", k.name, "NOMKSTREAM", entryID(n), "n", n)
}

func readEntry(k *key, n int) command {
	return k.command(func(v value) (value, any) {
		if !v.exists() {
			return v, "NOGROUP"
		}
		v.delivered = n
		return v, fmt.Sprintf("[[%s [[%s [n %d]]]]]", k.name, entryID(n), n)
	}, "XREADGROUP", "GROUP", "group", "consumer", "COUNT", 1, "STREAMS", k.name, ">")
}

func acknowledgeEntry(k *key, n int) command {
	return k.command(func(v value) (value, any) {
		if !v.exists() {
			return v, 0
		}
		v.acknowledged = n
		return v, 1
	}, "XACK", k.name, "group", entryID(n))
}
