package rdb

import (
	"encoding/binary"
	"slices"
	"strings"
)

// PayloadVersion is the RDB version in what DUMP returned, or 0 if that is too short to say.
func PayloadVersion(payload string) int {
	if len(payload) < footerSize {
		return 0
	}
	return int(binary.LittleEndian.Uint16([]byte(payload[len(payload)-footerSize:])))
}

// PayloadBody is the payload without its version and checksum.
func PayloadBody(payload string) string { return payload[:max(len(payload)-footerSize, 0)] }

// IsStringPayload reports whether the payload is that of a string, which one server always dumps alike.
func IsStringPayload(payload string) bool {
	return payload != "" && valueType(payload[0]) == typeString
}

// SameValue reports whether two payloads certainly hold the same value. An empty one equals nothing.
// Equal values in different encodings count as different, which errs on the side of keeping both.
func SameValue(first, second string) bool {
	a, b := PayloadBody(first), PayloadBody(second)
	if a == "" || len(a) != len(b) || a[0] != b[0] {
		return false
	}
	if a == b {
		return true
	}
	members := sortedMembers(a)
	return members != nil && slices.Equal(members, sortedMembers(b))
}

// sortedMembers splits a large set or hash, which each server dumps in an order of its own. It is
// nil for anything else, and for a damaged body.
func sortedMembers(body string) (members []string) {
	kind, value := valueType(body[0]), body[1:]
	if kind != typeSet && kind != typeHash {
		return nil
	}
	in := newInput(strings.NewReader(value), int64(len(value)))
	in.each(func() {
		start := in.offset()
		if in.skipString(); kind == typeHash {
			in.skipString()
		}
		members = append(members, value[start:in.offset()])
	})
	if in.err != nil || in.offset() != in.size {
		return nil
	}
	slices.Sort(members)
	return members
}

// HasExpiringFields reports whether the payload is that of a hash whose fields may expire by themselves.
func HasExpiringFields(payload string) bool {
	return payload != "" && valueType(payload[0]) >= typeExpiringHashRC && valueType(payload[0]) <= typeExpiringListpack
}
