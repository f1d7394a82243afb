package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/topology"
)

// commandsForEveryEncoding writes each form of value that the build has.
func commandsForEveryEncoding(b testbed.Build) [][]any {
	random := testbed.Strings{Prefix: "big", Size: 600 << 10}
	commands := [][]any{
		{"SET", "", ""}, {"SET", 7, 7}, {"SET", -3000, 3000}, {"SET", 1 << 30, 1 << 30}, {"SET", "bin\x00\xff\r\n", "\x00", "EX", 5000},
		{"SET", strings.Repeat("packed name ", 90), strings.Repeat("packed", 900)}, {"SET", "big", random.Value(0)}, {"SET", random.Value(1), 1},
		{"PFADD", "counter", 1, 2}, {"beads.set", "bead"},
	}
	for name, count := range map[string]int{"small": 3, "large": 700} {
		for i := range count {
			member := fmt.Sprint("a member with the number ", i)
			commands = append(commands, []any{"RPUSH", name + "list", member}, []any{"SADD", name + "set", member}, []any{"SADD", name + "ints", i},
				[]any{"ZADD", name + "zset", float64(i) / 4, member}, []any{"HSET", name + "hash", member, i}, []any{"HSET", name + "expiring", i, member},
				[]any{"XADD", name + "stream", fmt.Sprint(i+1, "-1"), "field", member})
		}
		stream := name + "stream"
		commands = append(commands, []any{"XGROUP", "CREATE", stream, "group", 0}, []any{"XGROUP", "CREATE", stream, "idle", "$"},
			[]any{"XREADGROUP", "GROUP", "group", "reader", "COUNT", 2, "STREAMS", stream, ">"}, []any{"XDEL", stream, "3-1"})
		if b.AtLeast(9, 0) || !b.IsValkey && b.AtLeast(7, 4) {
			commands = append(commands, []any{"HEXPIRE", name + "expiring", 5000, "FIELDS", 1, 1})
		}
	}
	if !b.IsValkey && b.AtLeast(8, 8) {
		commands = append(commands, []any{"XADD", "largestream", "IDMP", "producer", "once", "*", "f", "v"},
			[]any{"XNACK", "largestream", "group", "FAIL", "IDS", 1, "1-1"},
			[]any{"ARSET", "array", 100000, 5, 1.5, "short", "a string that is not short"}, []any{"ARINSERT", "cursor", "a"})
	}
	if b.AtLeast(7, 0) {
		commands = append(commands, []any{"FUNCTION", "LOAD", "#!lua name=mine\nredis.register_function('answer', function() return 42 end) --" + strings.Repeat("-", 99)})
	}
	return commands
}

func TestPayloadsFromAnRDBFileRestore(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	config := testbed.Config{Standalone: true, Lines: []string{loadBeads(t), "maxmemory-policy allkeys-lfu", "list-compress-depth 1"}}
	if build.AtLeast(7, 0) {
		config.Lines = append(config.Lines, "enable-debug-command yes")
	}
	source, target := testbed.Start(t, config), testbed.Start(t, config)
	source.Pipe(commandsForEveryEncoding(build))
	must(t, source.NewClient(3, time.Minute).Set(t.Context(), "elsewhere", 1, 0).Err())
	source.Do("SAVE")
	file, err := os.ReadFile(filepath.Join(source.Dir, "dump.rdb"))
	must(t, err)
	r, err := rdb.NewReader(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	equal(t, "the server is known", r.Server.AtLeast(build.Major, build.Minor) && build.IsValkey == (r.Server.Flavor == topology.Valkey), true)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		what := fmt.Sprintf("%.30q", e.Key)
		must(t, target.NewClient(int(e.DB), time.Minute).Do(t.Context(), "RESTORE", e.Key, e.ExpiresAt, e.Payload, "ABSTTL").Err())
		equal(t, what+" is as DUMP gives it", e.Payload == source.NewClient(int(e.DB), time.Minute).Dump(t.Context(), e.Key).Val(), true)
		equal(t, "the module of "+what, e.Module, map[string]string{"bead": "bead-type"}[e.Key])
	}
	equal(t, "the digest", target.Do("DEBUG", "DIGEST"), source.Do("DEBUG", "DIGEST"))
	equal(t, "pending entries", target.Do("XPENDING", "largestream", "group"), source.Do("XPENDING", "largestream", "group"))
	if build.AtLeast(7, 0) {
		equal(t, "the expiry", target.Do("PEXPIRETIME", "bin\x00\xff\r\n"), source.Do("PEXPIRETIME", "bin\x00\xff\r\n"))
		target.Do("FUNCTION", "RESTORE", r.LibraryDump())
		equal(t, "the function's answer", target.Do("FCALL", "answer", 0), "42")
		equal(t, "the library is named", r.Libraries["mine"] != "", true)
	}
}
