package rdb

import (
	"encoding/binary"
	"strconv"
)

// The first byte of a string that is not stored plainly.
const (
	stringInt8 = 0xC0 + iota
	stringInt16
	stringInt32
	stringLZF
)

// number reads what the servers call a length.
func (in *input) number() uint64 { return in.numberFrom(in.byte()) }

func (in *input) numberFrom(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3F)<<8 | uint64(in.byte())
	case first == 0x80:
		return uint64(binary.BigEndian.Uint32(in.take(4)))
	case first == 0x81:
		return binary.BigEndian.Uint64(in.take(8))
	}
	in.damaged("no length starts with %#x", first)
	return 0
}

func (in *input) skipNumbers(n int) {
	for range n {
		in.number()
	}
}

// each reads a count, and runs once for each item. Items take up bytes, so the file bounds the loop.
func (in *input) each(item func()) { in.repeat(in.number(), item) }

func (in *input) repeat(n uint64, item func()) {
	for ; n > 0 && in.err == nil; n-- {
		item()
	}
}

func (in *input) skipString() {
	const perString, mostPacking = 32, 100
	var size uint64
	switch first := in.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		in.skip(1 << (first - stringInt8))
	case stringLZF:
		packed := in.number()
		size = min(in.number(), packed*mostPacking)
		in.skip(packed)
	default:
		size = in.numberFrom(first)
		in.skip(size)
	}
	in.memory += perString + int64(size)
}

func (in *input) string() string {
	switch first := in.byte(); first {
	case stringInt8:
		return strconv.Itoa(int(int8(in.byte())))
	case stringInt16:
		return strconv.Itoa(int(int16(binary.LittleEndian.Uint16(in.take(2)))))
	case stringInt32:
		return strconv.Itoa(int(int32(binary.LittleEndian.Uint32(in.take(4)))))
	case stringLZF:
		packed, size := in.number(), in.number()
		text, ok := decompress(in.bytes(packed), size)
		if !ok {
			in.damaged("a compressed string does not unpack")
		}
		return text
	default:
		return string(in.bytes(in.numberFrom(first)))
	}
}

// appendString writes a string plainly.
func appendString(to []byte, s string) []byte {
	switch n := len(s); {
	case n < 1<<6:
		to = append(to, byte(n))
	case n < 1<<14:
		to = binary.BigEndian.AppendUint16(to, 0x4000|uint16(n))
	default:
		to = binary.BigEndian.AppendUint32(append(to, 0x80), uint32(n))
	}
	return append(to, s...)
}
