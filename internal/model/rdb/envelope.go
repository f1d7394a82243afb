package rdb

import (
	"encoding/binary"
	"io"
	"strconv"
	"strings"
)

const (
	firstWithChecksum  = 5
	newestRedisVersion = 14
	valkeyVersion      = 80
)

func (in *input) header() (version int, isValkey bool) {
	const headerSize = 9
	header := string(in.take(headerSize))
	digits, isValkey := strings.CutPrefix(header, "VALKEY")
	isRedis := false
	if !isValkey {
		digits, isRedis = strings.CutPrefix(header, "REDIS")
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || !isRedis && !isValkey {
		in.fail(errNotRDB)
	}
	return int(n), isValkey
}

// trailer checks what follows the end marker.
func (in *input) trailer(version int) {
	if version >= firstWithChecksum {
		// A server with rdbchecksum off writes zeros.
		if sum, stored := in.sum(), binary.LittleEndian.Uint64(in.take(checksumSize)); stored != 0 && stored != sum {
			in.damaged("it fails its checksum")
		}
	}
	if in.has(1) {
		in.damaged("bytes follow its end")
	}
}

// Verify checks only the header, the end marker and the checksum, so it suits a file that a Reader
// finds to be ErrUnknown.
func Verify(r io.Reader, size int64) error {
	in := newInput(r, size)
	in.header()
	in.skip(uint64(max(size-in.offset()-1-checksumSize, 0)))
	if in.byte() != opEnd {
		in.fail(errCutShort)
	}
	in.trailer(firstWithChecksum)
	return in.err
}
