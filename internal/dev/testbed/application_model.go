package testbed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// value is what a key holds. The zero value is a key that is absent.
type value struct {
	kind   string // as TYPE has it
	number int    // a string's
	fields map[string]int
	items  []int
	// A stream's entries are numbered from 1, and are delivered and acknowledged in order.
	added, delivered, acknowledged int

	lifetime time.Duration // zero if the key does not expire
	expires  time.Time     // at the earliest; zero until the command that set the lifetime has been sent
}

func (v value) exists() bool { return v.kind != "" }

// String is the text that readScript gives for the same value.
func (v value) String() string {
	words := []string{v.kind}
	switch v.kind {
	case "":
		return "nothing"
	case "string":
		words = append(words, fmt.Sprint(v.number))
	case "hash":
		for _, field := range slices.Sorted(maps.Keys(v.fields)) {
			words = append(words, fmt.Sprint(field, "=", v.fields[field]))
		}
	case "list":
		for _, item := range v.items {
			words = append(words, fmt.Sprint(item))
		}
	case "stream":
		for n := 1; n <= v.added; n++ {
			words = append(words, fmt.Sprint(entryID(n), "=", n))
		}
		words = append(words, "delivered", entryID(v.delivered), "pending")
		for n := v.acknowledged + 1; n <= v.delivered; n++ {
			words = append(words, entryID(n))
		}
	}
	if v.lifetime > 0 {
		words = append(words, "expiring")
	}
	return strings.Join(words, " ")
}

func entryID(n int) string { return fmt.Sprint(n, "-0") }

// clockSlack allows for a server that rounds the time, or has it cached.
const clockSlack = 100 * time.Millisecond

func (v value) mayHaveExpired(now time.Time) bool {
	return v.lifetime > 0 && now.Add(clockSlack).After(v.expires)
}

// key is one key of an application, and all that it may hold.
type key struct {
	name    string
	number  int
	partner *key // in the same slot, for commands on two keys
	// next chooses a command. It is nil for a key that is only written as a partner.
	next func(k *key, random *rand.Rand, serial int) command

	possible []value
	// A key in doubt is never written again, as the command in doubt could still run after a later one.
	inDoubt       bool
	contradiction string // a reply that none of the possible values explains
}

// isSettled reports whether the key, and its partner, may be written.
func (k *key) isSettled() bool {
	if k.inDoubt || k.contradiction != "" {
		return false
	}
	return k.partner == nil || k.partner.isSettled()
}

// latest is the value to choose the next command by.
func (k *key) latest() value { return k.possible[0] }

// candidates adds what expiry or eviction may have done by now.
func (k *key) candidates(now time.Time, evicts bool) []value {
	mayBeGone := evicts || slices.ContainsFunc(k.possible, func(v value) bool { return v.mayHaveExpired(now) })
	if mayBeGone {
		return distinct(append(slices.Clone(k.possible), value{}))
	}
	return k.possible
}

func distinct(values []value) (kept []value) {
	for _, v := range values {
		isSame := func(other value) bool { return other.expires.Equal(v.expires) && other.String() == v.String() }
		if !slices.ContainsFunc(kept, isSame) {
			kept = append(kept, v)
		}
	}
	return kept
}

// command is a write, and a model of it.
type command struct {
	keys []*key
	args []any
	// effect is what the command does to each of its keys. With two keys, the reply is the sum of two numbers.
	effect func(before value) (after value, reply any)
}

func (c command) apply(before value, sent time.Time) (after value, reply any) {
	after, reply = c.effect(before)
	if after.lifetime > 0 && after.expires.IsZero() {
		after.expires = sent.Add(after.lifetime)
	}
	return after, reply
}

// learnFromReply keeps the values that would have given the reply. If none would, that is damage.
func (c command) learnFromReply(r *request, evicts bool) {
	before := make([][]value, len(c.keys))
	for i, k := range c.keys {
		before[i] = k.candidates(r.ended, evicts)
	}
	for i, k := range c.keys {
		var partners []value
		if len(c.keys) == 2 {
			partners = before[1-i]
		}
		var possible []value
		for _, v := range before[i] {
			after, reply := c.apply(v, r.sent)
			if c.explains(r.reply, reply, partners) {
				possible = append(possible, after)
			}
		}
		if len(possible) == 0 {
			k.contradiction = fmt.Sprintf("%s answered %v to %v at %s, when the key should have held %q",
				r.server.Addr(), r.reply, c.args, r.ended.Format("15:04:05.000"), before[i])
			continue
		}
		k.possible = distinct(possible)
	}
}

func (c command) explains(got, modelled any, partners []value) bool {
	if partners == nil {
		return fmt.Sprint(got) == fmt.Sprint(modelled)
	}
	return slices.ContainsFunc(partners, func(v value) bool {
		_, share := c.effect(v)
		return got == int64(modelled.(int)+share.(int))
	})
}

// allowEither is for a command that may or may not have run, or may yet.
func (c command) allowEither(r *request, evicts bool) {
	for _, k := range c.keys {
		possible := slices.Clone(k.possible)
		for _, v := range k.candidates(r.ended, evicts) {
			after, _ := c.apply(v, r.sent)
			possible = append(possible, after)
		}
		k.possible = distinct(possible)
		k.inDoubt = true
	}
}
