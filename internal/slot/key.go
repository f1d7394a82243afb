package slot

import "strings"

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
