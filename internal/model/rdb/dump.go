package rdb

import (
	"encoding/binary"
	"strings"
)

// A payload ends with two bytes of version, and a checksum.
const footerSize = 2 + checksumSize

// dump joins the parts, and adds the footer that RESTORE wants.
func dump(version int, head []byte, body [][]byte) string {
	size := len(head) + footerSize
	for _, part := range body {
		size += len(part)
	}
	var b strings.Builder
	b.Grow(size)
	b.Write(head)
	crc := updateCRC(0, head)
	for _, part := range body {
		b.Write(part)
		crc = updateCRC(crc, part)
	}
	footer := [footerSize]byte{byte(version), byte(version >> 8)}
	binary.LittleEndian.PutUint64(footer[2:], updateCRC(crc, footer[:2]))
	b.Write(footer[:])
	return b.String()
}

// StringPayload is a string as DUMP gives it, in a version that every supported server reads.
func StringPayload(value string) string {
	const oldestVersion, longestHead = 9, 6
	return dump(oldestVersion, appendString(append(make([]byte, 0, longestHead+len(value)), byte(typeString)), value), nil)
}
