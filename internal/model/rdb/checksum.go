package rdb

import (
	"encoding/binary"
	"hash/crc64"
)

const checksumSize = 8

// crcTables take eight bytes at a step. For this polynomial the standard library takes one, or
// builds such tables anew for each call.
var crcTables = func() (tables [8]crc64.Table) {
	const jonesReversed = 0x95AC9329AC4BC9B5
	tables[0] = *crc64.MakeTable(jonesReversed)
	for i := 1; i < len(tables); i++ {
		for b, crc := range &tables[i-1] {
			tables[i][b] = tables[0][byte(crc)] ^ crc>>8
		}
	}
	return tables
}()

func updateCRC(crc uint64, p []byte) uint64 {
	t := &crcTables
	for ; len(p) >= 8; p = p[8:] {
		crc ^= binary.LittleEndian.Uint64(p)
		crc = t[7][byte(crc)] ^ t[6][byte(crc>>8)] ^ t[5][byte(crc>>16)] ^ t[4][byte(crc>>24)] ^
			t[3][byte(crc>>32)] ^ t[2][byte(crc>>40)] ^ t[1][byte(crc>>48)] ^ t[0][byte(crc>>56)]
	}
	for _, b := range p {
		crc = t[0][byte(crc)^b] ^ crc>>8
	}
	return crc
}
