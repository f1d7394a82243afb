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
	return Slot(extend(0, key) % Count)
}

func extend[Bytes string | []byte](crc uint16, more Bytes) uint16 {
	for i := range len(more) {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^more[i]]
	}
	return crc
}

// KeyStarting is a key in one of the set's slots, made of a prefix without braces and two more
// bytes. Those two reach every checksum, so there is one unless the set is empty.
func (s Set) KeyStarting(prefix string) string {
	start, suffix := extend(0, prefix), make([]byte, 2)
	for n := range 1 << 16 {
		if binary.BigEndian.PutUint16(suffix, uint16(n)); s.Has(Slot(extend(start, suffix) % Count)) {
			return prefix + string(suffix)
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
