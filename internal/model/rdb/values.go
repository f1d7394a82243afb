package rdb

import "slices"

type valueType byte

const (
	typeString         valueType = 0
	typeList           valueType = 1
	typeSet            valueType = 2
	typeZSetText       valueType = 3
	typeHash           valueType = 4
	typeZSet           valueType = 5
	typeModule         valueType = 7
	typeHashZipmap     valueType = 9
	typeListZiplist    valueType = 10
	typeSetIntset      valueType = 11
	typeZSetZiplist    valueType = 12
	typeHashZiplist    valueType = 13
	typeQuicklist      valueType = 14
	typeStream1        valueType = 15
	typeHashListpack   valueType = 16
	typeZSetListpack   valueType = 17
	typeQuicklist2     valueType = 18
	typeStream2        valueType = 19
	typeSetListpack    valueType = 20
	typeStream3        valueType = 21
	typeValkeyExpiring valueType = 22 // from here on, Redis and Valkey differ

	typeExpiringHashRC     valueType = 22
	typeExpiringListpackRC valueType = 23
	typeExpiringHash       valueType = 24
	typeExpiringListpack   valueType = 25
	typeStream4            valueType = 26
	typeStream5            valueType = 27
	typeArray              valueType = 28
	typeRateLimit          valueType = 29
)

const timeSize, doubleSize, floatSize, streamIDSize = 8, 8, 4, 16

func (t valueType) existsIn(version int) bool {
	switch {
	case t == 6 || t == 8: // 6 is a module's value that only the module can delimit
		return false
	case version == valkeyVersion:
		return t <= typeValkeyExpiring
	case version <= 11:
		return t <= typeStream3
	case version == 12:
		return t <= typeExpiringListpack
	case version == 13:
		return t <= typeStream4
	}
	return t <= typeRateLimit
}

func (t valueType) isStream() bool {
	return slices.Contains([]valueType{typeStream1, typeStream2, typeStream3, typeStream4, typeStream5}, t)
}

// skipValue passes over a value of any type that exists, except a module's.
func (in *input) skipValue(t valueType, version int) {
	if version == valkeyVersion && t == typeValkeyExpiring {
		in.each(func() { in.skipPair(); in.skip(timeSize) })
		return
	}
	if t == typeExpiringHash || t == typeExpiringListpack {
		in.skip(timeSize) // the earliest expiry
	}
	switch t {
	case typeString, typeHashZipmap, typeListZiplist, typeSetIntset, typeZSetZiplist, typeHashZiplist,
		typeHashListpack, typeZSetListpack, typeSetListpack, typeExpiringListpackRC, typeExpiringListpack:
		in.skipString()
	case typeList, typeSet, typeQuicklist:
		in.each(in.skipString)
	case typeHash:
		in.each(in.skipPair)
	case typeZSetText:
		in.each(func() { in.skipString(); in.skipTextScore() })
	case typeZSet:
		const skipListNode = 56
		in.each(func() { in.skipString(); in.skip(doubleSize); in.memory += skipListNode })
	case typeQuicklist2:
		in.each(func() { in.number(); in.skipString() })
	case typeExpiringHashRC, typeExpiringHash:
		in.each(func() { in.number(); in.skipPair() })
	case typeStream1, typeStream2, typeStream3, typeStream4, typeStream5:
		in.skipStream(t)
	case typeArray:
		in.skipArray()
	case typeRateLimit:
		in.number()
	default:
		in.unknown("type %d", t)
	}
}

func (in *input) skipPair() {
	in.skipString()
	in.skipString()
}

func (in *input) skipTextScore() {
	const firstSpecial = 253 // NaN and the infinities have no text
	if n := in.byte(); n < firstSpecial {
		in.skip(uint64(n))
	}
}

func (in *input) skipStream(t valueType) {
	in.each(in.skipPair)
	in.skipNumbers(3) // length, last id
	if t >= typeStream2 {
		in.skipNumbers(5) // first id, highest deleted id, entries added
	}
	in.each(func() { in.skipGroup(t) })
	if t >= typeStream4 {
		in.skipNumbers(2) // the limits on idempotent ids
		in.each(func() {  // producers
			in.skipString()
			in.each(func() { in.skipString(); in.skipNumbers(2) })
		})
		in.skipNumbers(2) // ids added, duplicates
	}
}

func (in *input) skipGroup(t valueType) {
	skipID := func() { in.skip(streamIDSize) }
	in.skipString()
	in.skipNumbers(2) // last id
	if t >= typeStream2 {
		in.number() // entries read
	}
	in.each(func() { in.skip(streamIDSize + timeSize); in.number() }) // pending entries

	in.each(func() { // consumers
		in.skipString()
		in.skip(timeSize)
		if t >= typeStream3 {
			in.skip(timeSize)
		}
		in.each(skipID)
	})
	if t >= typeStream5 {
		in.each(skipID) // entries given back by XNACK
	}
}

func (in *input) skipArray() {
	const tagString, tagInteger, tagDouble, tagShortString = 0, 1, 2, 3
	count := in.number()
	if hasCursor := in.number() != 0; hasCursor {
		in.number()
	}
	in.repeat(count, func() {
		in.number() // index
		switch tag := in.number(); tag {
		case tagString, tagShortString:
			in.skipString()
		case tagInteger, tagDouble:
			in.skip(doubleSize)
		default:
			in.unknown("array element type %d", tag)
		}
	})
}
