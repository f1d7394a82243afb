package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()] = string(content)
	}
	return files
}

func TestBackupIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slot.Span(0, 399), 3)
	x.a.Do("CONFIG", "SET", "repl-diskless-sync", "no")
	x.b.Do("CONFIG", "SET", "repl-diskless-sync", "yes")
	dir := filepath.Join(t.TempDir(), "new", "backup")
	ctl(t, "backup", x.Addr(), dir).exits(0, fmt.Sprintf("-node-127.0.0.1-%d-%s.rdb", x.a.Port, x.a.ID()))
	good := filesIn(t, dir)
	equal(t, "files", len(good), 5)
	checker := strings.Replace(x.a.Build.CLI(), "-cli", "-check-rdb", 1)
	shell(t, dir, `for f in *.rdb; do `+checker+` "$f"; done; grep -c slots_count nodes.json`).exits(0, "600 keys read")

	x.Fill(slot.Span(0, 399), 4)
	isSync := func(r request) bool { return r.is("SYNC") }
	cut := false
	newWire(func(r request) fate {
		if isSync(r) && r.addr == x.b.Addr() {
			cut = true
			return loseRequest
		}
		return deliver
	}).run(t, "backup", x.Addr(), dir).exits(1, "no backup was written")
	equal(t, "a transfer was cut", cut, true)
	once(2, isSync, func() { ctl(t, x.reshard(x.b, "0", "--engine", "classic")...) }).run(t, "backup", x.Addr(), dir).exits(1, "moved")
	x.b.Kill()
	ctl(t, "backup", x.Addr(), dir).exits(4, "incomplete")
	equal(t, "the good backup is as it was", maps.Equal(filesIn(t, dir), good), true)
}

func TestImport(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	source := testbed.Start(t, testbed.Config{Standalone: true})
	data := testbed.Strings{Prefix: "with\x00nul\xff", Count: 3000, Size: 20}
	var commands [][]any
	for i := range data.Count {
		commands = append(commands, []any{"SET", data.Key(i), data.Value(i), "EX", 5000}, []any{"SADD", "set", fmt.Sprint("member", i)})
	}
	source.Pipe(commands)
	app := x.Write(testbed.Workload{})
	args := []string{"import", x.Addr(), "--from", source.Addr(), "--yes"}
	readOnly(t).run(t, append(args, "--simulate")...).exits(0, "3,001 keys")
	readOnly(t).run(t, "import", x.Addr(), "--from", x.b.Addr(), "--yes").exits(4, "same cluster")

	setMaxmemory(x.c, 10<<10)
	ctl(t, args...).exits(1, "maxmemory")
	x.c.Do("CONFIG", "SET", "maxmemory", 0)
	ctl(t, args...).exits(0)
	x.RequireIntact(data)
	equal(t, "a key expires", x.OwnerOf(slot.ForKey(data.Key(0))).Do("TTL", data.Key(0)) != "-1", true)
	ctl(t, args...).exits(0, "3,001 there already")

	source.Do("SADD", "set", "another")
	source.Do("PERSIST", data.Key(0))
	must(t, source.NewClient(1, time.Minute).Set(t.Context(), "elsewhere", 1, 0).Err())
	ctl(t, "--cluster", "import", x.Addr(), "--cluster-from", source.Addr()).exits(1, `key "set"`, "database 1")
	equal(t, "what a move leaves", source.Do("DBSIZE")+source.Do("EXISTS", "set", data.Key(0)), "22")

	// A client changes the key between ctl's read and its delete.
	once(1, func(r request) bool { return r.is("RESTORE") }, func() { source.Do("SADD", "set", "latest") }).
		run(t, append(args, "--move", "--replace")...).exits(1, "database 1")
	equal(t, "members", x.OwnerOf(slot.ForKey("set")).Do("SCARD", "set"), "3002")
	equal(t, "keys left", source.Do("DBSIZE"), "0")
	app.Verify()
	x.RequireIntact(data)
}
