// Package rdb finds each value's bytes in an RDB file, without decoding them.
package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// ErrUnknown marks a version, type or opcode that this package cannot read. Damage can look the same.
var ErrUnknown = errors.New("ctl does not know")

var errNotRDB = errors.New("it is not an RDB file")

const (
	opKeyMetadata  = 243 // Redis
	opSlotImport   = 243 // Valkey
	opSlotInfo     = 244
	opLibrary      = 245
	opModuleAux    = 247
	opIdle         = 248
	opFrequency    = 249
	opAux          = 250
	opResize       = 251
	opExpiryMillis = 252
	opExpiry       = 253
	opSelect       = 254
	opEnd          = 255
)

// Entry is one key.
type Entry struct {
	DB        topology.DB
	Key       string
	Payload   string // as DUMP gives it; "" if skipped
	Size      int64  // of the payload, even if skipped
	ExpiresAt int64  // in Unix milliseconds; 0 for never
	Memory    int64  // about what a server needs for the value
	IsString  bool
	IsStream  bool
	Module    string // the type's name, for a module's value
}

// Reader reads one file. Libraries and ModuleAux are complete only once Next has returned io.EOF.
type Reader struct {
	Version    int
	Server     topology.Server   // that wrote the file, if it says
	SkipValues bool              // leaves out each Payload, except that of a module's value
	Libraries  map[string]string // function library name to code
	ModuleAux  []string          // the module types whose global data is in the file

	in   *input
	db   topology.DB
	head []byte // what precedes the value in a payload
}

// NewReader reads the header of a file of size bytes. It does its own buffering.
func NewReader(r io.Reader, size int64) (*Reader, error) {
	in := newInput(r, size)
	version, isValkey := in.header()
	if isValkey && version != valkeyVersion || !isValkey && (version < 1 || version > newestRedisVersion) {
		in.unknown("RDB version %d", version)
	}
	reader := &Reader{Version: version, Libraries: map[string]string{}, in: in}
	for in.err == nil && in.has(1) && in.buffer[in.next] == opAux {
		in.byte()
		reader.readAux()
	}
	if in.err != nil {
		return nil, in.err
	}
	return reader, nil
}

func (in *input) unknown(format string, args ...any) {
	in.fail(fmt.Errorf("%w %s", ErrUnknown, fmt.Sprintf(format, args...)))
}

// Next returns the next key. It returns io.EOF only after the end marker, a checksum that matches
// or is zero, and the end of the stream.
func (r *Reader) Next() (Entry, error) {
	in := r.in
	var e Entry
	r.head = r.head[:0]
	for in.err == nil {
		switch op := in.byte(); {
		case valueType(op).existsIn(r.Version):
			if r.readKey(valueType(op), &e); in.err == nil {
				return e, nil
			}
		case op == opExpiryMillis: // a time of 0 or less has passed, and must not read as never
			e.ExpiresAt = max(int64(binary.LittleEndian.Uint64(in.take(timeSize))), 1)
		case op == opExpiry:
			e.ExpiresAt = max(int64(int32(binary.LittleEndian.Uint32(in.take(4))))*1000, 1)
		case op == opKeyMetadata && r.Version > 12 && r.Version != valkeyVersion:
			r.head = in.appendKeyMetadata(append(r.head, op))
		default:
			r.readOpcode(op)
		}
	}
	return Entry{}, in.err
}

func (r *Reader) readKey(t valueType, e *Entry) {
	in := r.in
	e.DB, e.Key, e.IsString = r.db, in.string(), t == typeString
	e.IsStream, in.memory = t.isStream(), 0
	r.head = append(r.head, byte(t))
	start, keep := in.offset(), !r.SkipValues || t == typeModule
	if keep {
		in.record()
	}
	if t == typeModule {
		e.Module = in.skipModule()
	} else {
		in.skipValue(t, r.Version)
	}
	e.Size = int64(len(r.head)) + in.offset() - start + footerSize
	e.Memory = max(in.memory, e.Size)
	if keep && in.err == nil {
		e.Payload = dump(r.Version, r.head, in.stop())
		clear(in.recorded)
	}
}

func (r *Reader) readOpcode(op byte) {
	switch in := r.in; {
	case op == opSelect:
		db := in.number()
		if r.db = topology.DB(db); db > math.MaxInt32 {
			in.damaged("it names database %d", db)
		}
	case op == opAux:
		r.readAux()
	case op == opLibrary:
		r.readLibrary()
	case op == opModuleAux:
		if name := in.skipModule(); !slices.Contains(r.ModuleAux, name) {
			r.ModuleAux = append(r.ModuleAux, name)
		}
	case op == opFrequency:
		in.byte()
	case op == opIdle:
		in.number()
	case op == opResize:
		in.skipNumbers(2)
	case op == opSlotInfo:
		in.skipNumbers(3)
	case op == opSlotImport && r.Version == valkeyVersion:
		in.skipString()
		in.each(func() { in.skipNumbers(2) })
	case op == opEnd:
		if in.trailer(r.Version); in.err == nil {
			in.err = io.EOF
		}
	default:
		in.unknown("type or opcode %d of RDB version %d", op, r.Version)
	}
}

func (r *Reader) readAux() {
	switch name, value := r.in.string(), r.in.string(); {
	case name == "valkey-ver":
		r.Server = topology.Server{Flavor: topology.Valkey, Version: value}
	case name == "redis-ver" && r.Server.Flavor != topology.Valkey:
		r.Server = topology.Server{Flavor: topology.Redis, Version: value}
	}
}
