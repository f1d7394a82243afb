package slot

import (
	"encoding/binary"
	"strings"
)

// HashTag is the part of key between its first "{" and the next "}". An empty one does not count.
func HashTag(key string) (tag string, ok bool) {
	_, rest, opened := strings.Cut(key, "{")
	tag, _, closed := strings.Cut(rest, "}")
	if !opened || !closed || tag == "" {
		return "", false
	}
	return tag, true
}

// ForKey is the slot that a server puts key in.
func ForKey(key string) Slot {
	if tag, ok := HashTag(key); ok {
		key = tag
	}
	var crc uint16
	for i := range len(key) {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^key[i]]
	}
	return Slot(crc % Count)
}

// KeyStarting is a key in one of the set's slots, made of a prefix without braces and two more
// bytes. Those two reach every checksum, so there is one unless the set is empty.
func (s Set) KeyStarting(prefix string) string {
	key := []byte(prefix + "..")
	for suffix := range 1 << 16 {
		binary.BigEndian.PutUint16(key[len(prefix):], uint16(suffix))
		if s.Has(ForKey(string(key))) {
			return string(key)
		}
	}
	return ""
}

// crcTable is for CRC-16/XMODEM, the checksum of the cluster specification.
var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*polynomial
		}
		table[i] = crc
	}
	return table
}()
