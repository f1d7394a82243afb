package rdb

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	unsummedEnd = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	hugeLength  = "\x81\x00\x00\x10\x00\x00\x00\x00\x00"
	largeLength = "\x80\x40\x00\x00\x00"
	moduleID    = "\x81\x00\x10\x83\x10\x51\x87\x20\x00" // of the type ABCDEFGHI
)

func readAll(source io.Reader, size int, skipValues bool) (r *Reader, entries []Entry, err error) {
	if r, err = NewReader(source, int64(size)); err != nil {
		return nil, nil, err
	}
	for r.SkipValues = skipValues; ; {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return r, entries, nil
		} else if err != nil {
			return r, entries, err
		}
		entries = append(entries, e)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for _, c := range []struct {
		start, want string
		isUnknown   bool
	}{
		{"REDIS0015", "RDB version 15", true},
		{"VALKEY081", "RDB version 81", true},
		{"REDIS0011\x63", "type or opcode 99 of RDB version 11", true},
		{"VALKEY080\x18", "type or opcode 24 of RDB version 80", true},
		{"REDIS0009\x06", "type or opcode 6 ", true},
		{"REDIS0009\x07\x01k" + moduleID + "\x09", "module opcode 9", true},
		{"*1\r\n$4\r\nPING", "not an RDB file", false},
		{"REDIS0011\xfe" + hugeLength, "names database", false},
		{"REDIS0011\xf5\x03abc", "library has no name", false},
	} {
		file := c.start + unsummedEnd
		_, _, err := readAll(strings.NewReader(file), len(file), false)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnknown) != c.isUnknown {
			t.Errorf("%q: got %v, want %q", c.start, err, c.want)
		}
	}
}

func TestAFailedReadKeepsItsCause(t *testing.T) {
	cause := errors.New("the disk failed")
	source := io.MultiReader(strings.NewReader("REDIS0011\x00\x01k"), iotest.ErrReader(cause))
	if _, _, err := readAll(source, 100, false); !errors.Is(err, cause) {
		t.Fatalf("got %v", err)
	}
}

func TestModulesAreNamed(t *testing.T) {
	const file = "REDIS0009\xf7" + moduleID + "\x02\x02\x00\x07\x01k" + moduleID + "\x05\x01v\x00" + unsummedEnd
	r, entries, err := readAll(strings.NewReader(file), len(file), true)
	if err != nil || len(entries) != 1 || entries[0].Module != "ABCDEFGHI" || entries[0].Payload == "" || strings.Join(r.ModuleAux, ",") != "ABCDEFGHI" {
		t.Fatalf("got %+v and %v", entries, err)
	}
}

func TestLengthsInAFileAllocateNothing(t *testing.T) {
	for _, length := range []string{hugeLength, largeLength, "\x81" + strings.Repeat("\xff", 8)} {
		bodies := []string{"\x00" + length, "\x00\xc3" + length + "\x01", "\x00\xc3\x02" + length + "\x00a", "\xfa" + length, "\xf5" + length, "\xf3" + length}
		for kind := range typeRateLimit {
			start := string([]byte{byte(kind)}) + "\x01k"
			if kind == typeExpiringHash || kind == typeExpiringListpack {
				start += strings.Repeat("\x00", timeSize)
			}
			bodies = append(bodies, start+length)
		}
		for _, body := range bodies {
			file := "REDIS0014" + body + unsummedEnd
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _, err := readAll(strings.NewReader(file), len(file), false)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 1<<20 {
				t.Errorf("%q: allocated %d bytes, with error %v", body, allocated, err)
			}
		}
	}
}

// A file must read the same however it arrives, and whether or not its values are kept.
func FuzzReader(f *testing.F) {
	for _, header := range []string{"REDIS0009", "REDIS0014", "VALKEY080"} {
		f.Add([]byte(header + "\xfa\x01a\xc0\x01\xfe\x01\xfb\x01\x01\xfc12345678\x00\xc3\x04\x06\x00a\x60\x00\x01v" + unsummedEnd))
		f.Add([]byte(header + "\xf5\x0c#!lua name=a\x07\x01k" + moduleID + "\x05\x01v\x00" + unsummedEnd))
		for kind := range typeRateLimit + 1 {
			f.Add([]byte(header + string([]byte{byte(kind)}) + "\x01k" + strings.Repeat("\x01", 40) + unsummedEnd))
		}
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, kept, err := readAll(bytes.NewReader(file), len(file), false)
		_, skipped, skipErr := readAll(iotest.OneByteReader(bytes.NewReader(file)), len(file), true)
		if (err == nil) != (skipErr == nil) || len(kept) != len(skipped) {
			t.Fatalf("%d entries and %v, but %d and %v without values", len(kept), err, len(skipped), skipErr)
		}
		for i, e := range kept {
			if e.Size != int64(len(e.Payload)) || updateCRC(0, []byte(e.Payload)) != 0 {
				t.Fatalf("the payload of %+v has the wrong size or checksum", e)
			}
			if e.Payload = skipped[i].Payload; e != skipped[i] {
				t.Fatalf("got %+v, but %+v without values", e, skipped[i])
			}
		}
	})
}

// The tests' servers write none of these.
func TestRareForms(t *testing.T) {
	for _, c := range []struct {
		file, body string
		want       Entry
	}{
		{"REDIS0006\xfe\x03\xfd\x02\x00\x00\x00\x00\xc1\xfe\xff\x01v", "\x00\x01v", Entry{DB: 3, Key: "-2", ExpiresAt: 2000, IsString: true}},
		{"REDIS0009\xfc\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x01\x01a", "\x01\x01\x01a", Entry{ExpiresAt: 1}},
		{"REDIS0006\x03\x01k\x02\x01a\x031.5\x01b\xfe", "\x03\x02\x01a\x031.5\x01b\xfe", Entry{Key: "k"}},
		{"VALKEY080\xf3\x03job\x01\x00\x05\x00\x01k\x01v", "\x00\x01v", Entry{Key: "k", IsString: true}},
		{"REDIS0013\xf3\x01spec\x02\x07\x00\x00\x01k\x01v", "\xf3\x01spec\x02\x07\x00\x00\x01v", Entry{Key: "k", IsString: true}},
	} {
		file := c.file + unsummedEnd
		r, got, err := readAll(strings.NewReader(file), len(file), false)
		if err != nil {
			t.Fatalf("%q: %v", c.file, err)
		}
		c.want.Payload, c.want.Size = dump(r.Version, []byte(c.body), nil), int64(len(c.body)+footerSize)
		if len(got) == 1 && got[0].Memory >= c.want.Size {
			c.want.Memory = got[0].Memory // an estimate, which only has to cover the payload
		}
		if len(got) != 1 || got[0] != c.want {
			t.Errorf("%q: got %#v", c.file, got)
		}
	}
}
