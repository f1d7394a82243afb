// Package payload reads what DUMP returns, as far as is needed to compare two values.
package payload

import (
	"encoding/binary"
	"slices"
	"strings"
)

// trailer ends a dump: two bytes of version, then eight of checksum.
const trailer = 10

// Version is the RDB version that wrote the payload, or 0 if it is too short to say.
func Version(payload string) int {
	if len(payload) < trailer {
		return 0
	}
	return int(binary.LittleEndian.Uint16([]byte(payload[len(payload)-trailer:])))
}

// Body is the payload without its version and checksum.
func Body(payload string) string { return payload[:max(len(payload)-trailer, 0)] }

// IsString reports whether the payload is that of a string, which one server always dumps alike.
func IsString(payload string) bool { return strings.HasPrefix(payload, "\x00") }

// Same reports whether two payloads certainly hold the same value. An empty one equals nothing.
// Equal values in different encodings count as different, which errs on the side of keeping both.
func Same(first, second string) bool {
	if len(first) <= trailer || len(first) != len(second) {
		return false
	}
	a, b := first[:len(first)-trailer], second[:len(second)-trailer]
	if a == b {
		return true
	}
	entries := sortedEntries(a)
	return entries != nil && a[0] == b[0] && slices.Equal(entries, sortedEntries(b))
}

// sortedEntries splits a large set or hash, which each server dumps in an order of its own. It is
// nil for anything else.
func sortedEntries(body string) []string {
	const typeSet, typeHash = 2, 4
	stringsPerEntry := map[byte]int{typeSet: 1, typeHash: 2}[body[0]]
	r := reader{rest: body[1:]}
	var entries []string
	for count, _ := r.length(); count > 0 && stringsPerEntry > 0 && !r.broken; count-- {
		start := r.rest
		for range stringsPerEntry {
			r.skipString()
		}
		entries = append(entries, start[:len(start)-len(r.rest)])
	}
	if r.broken || r.rest != "" {
		return nil
	}
	slices.Sort(entries)
	return entries
}

type reader struct {
	rest   string
	broken bool
}

func (r *reader) take(n int) (number int) {
	if n > len(r.rest) {
		r.broken = true
		return 0
	}
	for _, b := range []byte(r.rest[:min(n, 4)]) {
		number = number<<8 | int(b)
	}
	r.rest = r.rest[n:]
	return number
}

// length reads an RDB length, whose top two bits give its form. The last form names an encoding instead.
func (r *reader) length() (n int, isEncoding bool) {
	switch first := r.take(1); {
	case first>>6 == 1:
		return first&0x3f<<8 | r.take(1), false
	case first == 0x80:
		return r.take(4), false
	default:
		r.broken = r.broken || first>>6 == 2
		return first & 0x3f, first>>6 == 3
	}
}

func (r *reader) skipString() {
	const compressed = 3 // the lower encodings are integers of 1, 2 and 4 bytes
	switch n, isEncoding := r.length(); {
	case !isEncoding:
		r.take(n)
	case n < compressed:
		r.take(1 << n)
	default:
		stored, _ := r.length()
		r.length()
		r.take(stored)
	}
}
