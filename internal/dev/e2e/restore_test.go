package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func (k *keyspace) backUp() (dir string) {
	k.t.Helper()
	dir = k.t.TempDir()
	ctl(k.t, "backup", k.addr(), dir).exits(0)
	return dir
}

// restoresTwice requires that the second run finds nothing to do.
func (k *keyspace) restoresTwice(dir string, want map[string]string) {
	k.t.Helper()
	for _, changes := range []bool{true, false} {
		o := ctl(k.t, "restore", k.addr(), dir, "--yes", "--json").exits(0)
		var doc struct{ Changed bool }
		must(k.t, json.Unmarshal([]byte(o.stdout), &doc))
		equal(k.t, "changed, in "+o.String(), doc.Changed, changes)
		k.requireHolds(want)
	}
}

func TestRestoreAndImportKeepEveryTypeInAnyShape(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	source := newKeyspace(t, build, 3).fill()
	want, dir := source.contents(), source.backUp()
	equal(t, "the source has a function", want["function"] == "42", build.AtLeast(7, 0))

	parallel(t, "5 shards", func(t *testing.T) {
		five := newKeyspace(t, build, 5)
		five.restoresTwice(dir, want)
		compared(t, 0, five, source)

		five.do("SET", "plain:7", "newer")
		five.do("DEL", "stream:groups")
		ctl(t, "restore", five.addr(), dir, "--yes").exits(1, "--replace")
		equal(t, "the value that differs", five.do("GET", "plain:7"), "newer")
		equal(t, "different values", compared(t, 1, five, source).Value.String(), "1 [0/plain:7]")
		ctl(t, "restore", five.addr(), dir, "--replace", "--yes").exits(0)
		five.requireHolds(want)
	})
	parallel(t, "2 shards", func(t *testing.T) {
		two := newKeyspace(t, build, 2)
		requireDamageRefused(t, two, dir)
		two.restoresTwice(dir, want)
		compared(t, 0, two, source)
	})
	parallel(t, "import", func(t *testing.T) {
		two := newKeyspace(t, build, 2)
		ctl(t, "import", two.addr(), "--from", source.addr(), "--match", "s[et]*", "--yes").exits(0)
		matching := maps.Clone(want)
		maps.DeleteFunc(matching, func(name, _ string) bool {
			return name != "function" && !strings.HasPrefix(name, "0/se") && !strings.HasPrefix(name, "0/st")
		})
		two.requireHolds(matching)
		compared(t, 0, two, source, "--match", "s[et]*")
		equal(t, "missing keys", compared(t, 1, two, source).Missing.Count, len(want)-len(matching))

		ctl(t, "import", two.addr(), "--from", source.servers[2].Addr(), "--yes").exits(0)
		two.requireHolds(want)
		compared(t, 0, two, source)
		equal(t, "the source is as it was", maps.Equal(source.contents(), want), true)
	})
}

// requireDamageRefused spoils the last file, which a restore that checked as it went would meet too late.
func requireDamageRefused(t *testing.T, empty *keyspace, backup string) {
	t.Helper()
	for name, damage := range map[string]func(file string, whole []byte) error{
		"missing":   func(file string, _ []byte) error { return os.Remove(file) },
		"truncated": func(file string, whole []byte) error { return os.Truncate(file, int64(len(whole)-12)) },
		"altered": func(file string, whole []byte) error {
			whole[len(whole)/2] ^= 1
			return os.WriteFile(file, whole, 0o600)
		},
	} {
		for _, hasManifest := range []bool{true, false} {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(backup)))
			if !hasManifest {
				must(t, os.RemoveAll(filepath.Join(dir, "manifest.json")))
			}
			files, err := filepath.Glob(filepath.Join(dir, "*.rdb"))
			must(t, err)
			whole, err := os.ReadFile(slices.Max(files))
			must(t, err)
			must(t, damage(slices.Max(files), whole))
			if o := ctl(t, "restore", empty.addr(), dir, "--yes"); o.code != 2 {
				t.Fatalf("want a refusal of a %s file from %s", name, o)
			}
			empty.requireHolds(nil)
		}
	}
}

// dumpVersion is the two bytes before a payload's checksum.
func (k *keyspace) dumpVersion() string {
	dump := fmt.Sprint(k.do("DUMP", "expiring"))
	return dump[len(dump)-10 : len(dump)-8]
}

func TestRestoreAcrossVersions(t *testing.T) {
	t.Parallel()
	olderBuild, newerBuild := testbed.OlderAndNewer(t)
	older, newer := newKeyspace(t, olderBuild, 1).fill(), newKeyspace(t, newerBuild, 2)
	want := older.contents()
	newer.restoresTwice(older.backUp(), want)
	compared(t, 0, newer, older)
	compared(t, 0, older, newer)

	sameFormat, dir := older.dumpVersion() == newer.dumpVersion(), newer.backUp()
	older.flush()
	back := ctl(t, "restore", older.addr(), dir, "--yes")
	if sameFormat {
		back.exits(0)
		older.requireHolds(want)
		return
	}
	back.exits(4, "version")
	equal(t, "keys after a refusal", older.servers[0].Do("DBSIZE"), "0")
}
