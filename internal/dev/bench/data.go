package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// family is numbered keys whose contents follow from their numbers.
type family struct {
	count int
	key   func(i int) string
	write func(w *wire, key string, i int)
	reads func(key string, i int) []read
}

// read is a command, and its reply as text.
type read struct {
	command []any
	want    string
}

func scaled(n int) int { return max(1, int(float64(n)**scale)) }

func numbered(prefix string) func(int) string { return testbed.Strings{Prefix: prefix}.Key }

func fixed(size int) func(int) int { return func(int) int { return size } }

// longTailed is sizes from least to most, where ten times the size is about a sixteenth as common.
func longTailed(least, most int) func(int) int {
	return func(i int) int {
		_, evenlySpread := math.Modf(float64(i+1) * math.Phi)
		return int(min(float64(most), float64(least)/math.Pow(evenlySpread, 1/1.2)))
	}
}

func stringKeys(count int, key func(int) string, size func(int) int, options ...string) family {
	value := func(i int) string { return testbed.Strings{Size: size(i)}.Value(i) }
	return family{
		count, key,
		func(w *wire, key string, i int) { w.send(append([]string{"SET", key, value(i)}, options...)...) },
		func(key string, i int) []read { return []read{{[]any{"GET", key}, value(i)}} },
	}
}

// kind is how to fill and read one type of collection.
type kind struct {
	add, length string
	perCommand  int
	member      func(n string) []string
	find        func(key, n string) read
}

var (
	hash = kind{
		"HSET", "HLEN", 500, func(n string) []string { return []string{"field:" + n, "value:" + n} },
		func(key, n string) read { return read{[]any{"HGET", key, "field:" + n}, "value:" + n} },
	}
	sortedSet = kind{
		"ZADD", "ZCARD", 500, func(n string) []string { return []string{n, "member:" + n} },
		func(key, n string) read { return read{[]any{"ZSCORE", key, "member:" + n}, n} },
	}
	set = kind{
		"SADD", "SCARD", 500, func(n string) []string { return []string{"member:" + n} },
		func(key, n string) read { return read{[]any{"SISMEMBER", key, "member:" + n}, "1"} },
	}
	list = kind{
		"RPUSH", "LLEN", 500, func(n string) []string { return []string{"item:" + n} },
		func(key, n string) read { return read{[]any{"LINDEX", key, n}, "item:" + n} },
	}
	stream = kind{
		"XADD", "XLEN", 1, func(n string) []string { return []string{"1-" + n, "event", n} },
		func(key, n string) read {
			return read{[]any{"XRANGE", key, "1-" + n, "1-" + n}, fmt.Sprintf("[[1-%s [event %s]]]", n, n)}
		},
	}
)

// collections are read back by their length and three of their members.
func collections(k kind, count int, key func(int) string, members func(int) int) family {
	write := func(w *wire, key string, i int) {
		command := []string{k.add, key}
		for n, total := 0, members(i); n < total; n++ {
			if command = append(command, k.member(strconv.Itoa(n))...); (n+1)%k.perCommand == 0 || n+1 == total {
				w.send(command...)
				command = command[:2]
			}
		}
	}
	reads := func(key string, i int) []read {
		total := members(i)
		return []read{{[]any{k.length, key}, strconv.Itoa(total)}, k.find(key, "0"), k.find(key, strconv.Itoa(total/2)), k.find(key, strconv.Itoa(total-1))}
	}
	return family{count, key, write, reads}
}

func plain(prefix string, count, size int) []family {
	return []family{stringKeys(scaled(count), numbered(prefix), fixed(size))}
}

// bigKey is one collection, whose name starts with the tag.
func bigKey(k kind, tag string, members int) family {
	return collections(k, 1, numbered(tag+"big:"), fixed(scaled(members)))
}

// mixed is two million keys of every type. Its big keys are at both ends of the first primary's
// slots, so that a tool meets as many of them whichever end it takes from.
func mixed() []family {
	tagged := func(i int) string { return "{user:" + strconv.Itoa(i/20) + "}:" + strconv.Itoa(i) }
	members := longTailed(3, 5000)
	return []family{
		stringKeys(scaled(900_000), numbered("page:"), longTailed(40, 256<<10)),
		stringKeys(scaled(500_000), numbered("session:"), longTailed(60, 4<<10), "EX", "86400"),
		stringKeys(scaled(300_000), tagged, longTailed(20, 1<<10)),
		collections(hash, scaled(150_000), numbered("hash:"), members),
		collections(sortedSet, scaled(50_000), numbered("zset:"), members),
		collections(set, scaled(50_000), numbered("set:"), members),
		collections(list, scaled(45_000), numbered("list:"), members),
		collections(stream, scaled(5_000), numbered("stream:"), members),
		bigKey(hash, testbed.Tag(100), 300_000), bigKey(sortedSet, testbed.Tag(200), 200_000),
		bigKey(hash, testbed.Tag(5360), 300_000), bigKey(sortedSet, testbed.Tag(5260), 200_000),
	}
}
