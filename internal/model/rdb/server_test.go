package rdb

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

const farFuture int64 = 4_000_000_000_123

const library = "#!lua name=mine\nredis.register_function('answer', function() return 42 end)"

func startServer(t *testing.T, lines ...string) *testbed.Server {
	t.Helper()
	if testbed.DefaultBuild(t).AtLeast(7, 0) {
		lines = append(lines, "enable-debug-command yes")
	}
	return testbed.Start(t, testbed.Config{Standalone: true, Lines: lines})
}

func has(s *testbed.Server, command string) bool {
	return strings.Contains(s.Do("COMMAND", "INFO", command), strings.ToLower(command))
}

// fill writes every type that the server has, in each of its encodings if size is large. It returns
// the commands that read what a digest of the values leaves out.
func fill(s *testbed.Server, size int) (reads [][]any) {
	commands := [][]any{
		{"MSET", "7", "-7", "-300", "300", "70000", "-70000", "", "", "nul\x00\xff", "\xff\x00"},
		{"SET", strings.Repeat("packed", 20), strings.Repeat("packed", size)},
		{"SET", "noise", testbed.Strings{Size: size * size}.Value(0)},
		{"SET", "expiring", "v"}, {"PEXPIREAT", "expiring", farFuture},
	}
	for _, n := range []int{2, size} {
		key := func(kind string) string { return fmt.Sprint(kind, n) }
		for i := range n {
			member := fmt.Sprint("member", i)
			commands = append(commands, []any{"RPUSH", key("list"), member}, []any{"SADD", key("set"), member},
				[]any{"SADD", key("integers"), i}, []any{"ZADD", key("zset"), float64(i) / 3, member},
				[]any{"HSET", key("hash"), member, i}, []any{"HSET", key("fields"), member, i},
				[]any{"XADD", key("stream"), fmt.Sprint(i+1, "-1"), member, i})
		}
		commands = append(commands, []any{"XGROUP", "CREATE", key("stream"), "group", 0},
			[]any{"XREADGROUP", "GROUP", "group", "reader", "COUNT", 2, "STREAMS", key("stream"), ">"}, []any{"XDEL", key("stream"), "1-1"})
		reads = append(reads, []any{"XINFO", "STREAM", key("stream"), "FULL"})
		if has(s, "HPEXPIREAT") {
			commands = append(commands, []any{"HPEXPIREAT", key("fields"), farFuture, "FIELDS", 1, "member1"})
			reads = append(reads, []any{"HPEXPIRETIME", key("fields"), "FIELDS", 2, "member0", "member1"})
		}
		if has(s, "XNACK") {
			commands = append(commands, []any{"XNACK", key("stream"), "group", "FAIL", "IDS", 1, "2-1"},
				[]any{"XADD", key("stream"), "IDMP", "producer", "once", "*", "f", "v"})
		}
		if has(s, "ARSET") {
			commands = append(commands, []any{"ARSET", key("array"), n, "a", 5, 1.5, strings.Repeat("long", 9)}, []any{"ARINSERT", key("array"), "b"})
		}
	}
	if has(s, "FCALL") {
		commands = append(commands, []any{"FUNCTION", "LOAD", library})
		reads = append(reads, []any{"FCALL", "answer", 0})
	}
	s.Pipe(commands)
	return reads
}

func saved(t *testing.T, s *testbed.Server) []byte {
	t.Helper()
	s.Do("SAVE")
	file, err := os.ReadFile(filepath.Join(s.Dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPayloadsRestoreToTheSameValues(t *testing.T) {
	for _, lines := range [][]string{
		{"maxmemory-policy allkeys-lru"},
		{"maxmemory-policy allkeys-lfu", "rdbcompression no", "rdbchecksum no"},
	} {
		const otherDB = 3
		source, target := startServer(t, lines...), startServer(t)
		reads := append(fill(source, 600), []any{"DEBUG", "DIGEST"})
		source.Do("COPY", "list2", "elsewhere", "DB", otherDB)
		file := saved(t, source)
		r, entries, err := readAll(bytes.NewReader(file), len(file), false)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			if (e.Key == "expiring") != (e.ExpiresAt == farFuture) || e.Size != int64(len(e.Payload)) {
				t.Errorf("%q expires at %d, and has size %d for %d bytes", e.Key, e.ExpiresAt, e.Size, len(e.Payload))
			}
			client := target.NewClient(int(e.DB), time.Minute)
			if err := client.Do(t.Context(), "RESTORE", e.Key, e.ExpiresAt, e.Payload, "ABSTTL").Err(); err != nil {
				t.Fatalf("%q: %v", e.Key, err)
			}
			if kind := client.Type(t.Context(), e.Key).Val(); e.IsString != (kind == "string") {
				t.Errorf("%q is a %s, and IsString is %t", e.Key, kind, e.IsString)
			}
		}
		if libraries := r.LibraryDump(); libraries != "" {
			target.Do("FUNCTION", "RESTORE", libraries)
		}
		for _, read := range reads {
			if got, want := target.Do(read...), source.Do(read...); got != want {
				t.Errorf("%v: got %s, want %s", read, got, want)
			}
		}
		if want := fmt.Sprintf("%d.%d.", source.Build.Major, source.Build.Minor); !strings.HasPrefix(r.Server.Version, want) {
			t.Errorf("written by %s, want %s", r.Server, source.Build)
		}

		if _, again, err := readAll(iotest.OneByteReader(bytes.NewReader(file)), len(file), false); err != nil || !slices.Equal(again, entries) {
			t.Errorf("read a byte at a time, the entries differ: %v", err)
		}
		for i := range entries {
			entries[i].Payload = ""
		}
		if _, skipped, err := readAll(bytes.NewReader(file), len(file), true); err != nil || !slices.Equal(skipped, entries) {
			t.Errorf("without values, the entries differ: %v", err)
		}
	}
}

func TestAnyDamageToARealFileIsAnError(t *testing.T) {
	s := startServer(t)
	fill(s, 3)
	whole := saved(t, s)
	passes := func(file []byte, size int) (read, verified bool) {
		_, _, err := readAll(bytes.NewReader(file), size, false)
		return err == nil, Verify(bytes.NewReader(file), int64(size)) == nil
	}
	if read, verified := passes(whole, len(whole)); !read || !verified {
		t.Fatal("the whole file fails")
	}
	refuse := func(what string, at int, file []byte, size int) {
		if read, verified := passes(file, size); read || verified {
			t.Errorf("%s at byte %d: read %t, verified %t", what, at, read, verified)
		}
	}
	// Not a zero: a CRC cannot see zeros after itself, and they harm nothing.
	refuse("added", len(whole), append(slices.Clone(whole), '\n'), len(whole)+1)
	for i := range whole {
		refuse("cut", i, whole[:i], i)
		refuse("cut while being read", i, whole[:i], len(whole))
		for _, bits := range []byte{0x01, 0x80, 0xFF} {
			flipped := slices.Clone(whole)
			flipped[i] ^= bits
			refuse("flipped", i, flipped, len(whole))
		}
	}
}
