package backup

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc64"
)

// jones is the polynomial of an RDB's checksum, bit-reversed as the standard library takes it.
var jones = crc64.MakeTable(0x95AC9329AC4BC9B5)

// An RDB ends with an end marker and a checksum of all that precedes the checksum.
const (
	endMarker    = 0xFF
	checksumSize = 8
)

// verifier checks an RDB as it streams past.
type verifier struct {
	onWrite    func(int)
	size       int64
	head, tail []byte
	crc        uint64
}

func (v *verifier) Write(p []byte) (int, error) {
	const kept = 1 + checksumSize
	v.head = append(v.head, p[:min(len(p), kept-len(v.head))]...)
	v.tail = append(v.tail, p[max(len(p)-kept, 0):]...)
	v.tail = v.tail[max(len(v.tail)-kept, 0):]
	v.crc = ^crc64.Update(^v.crc, jones, p) // undoes the inversions that an RDB's checksum lacks
	v.size += int64(len(p))
	v.onWrite(len(p))
	return len(p), nil
}

func (v *verifier) check(name string) error {
	hasMagic := bytes.HasPrefix(v.head, []byte("REDIS")) || bytes.HasPrefix(v.head, []byte("VALKEY"))
	if !hasMagic || len(v.tail) <= checksumSize || v.tail[0] != endMarker {
		return fmt.Errorf("%s is not a whole RDB file", name)
	}
	// A CRC over data and its own checksum is zero. A server with rdbchecksum off writes zeros instead.
	if v.crc != 0 && binary.LittleEndian.Uint64(v.tail[1:]) != 0 {
		return fmt.Errorf("%s fails its checksum", name)
	}
	return nil
}
