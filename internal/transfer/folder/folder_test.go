package folder

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
)

// The shard of testdata/released that has slots 0-5460.
const (
	firstID   = "71f350a2a61bd658ea0e0d7e7999c438fff73eed"
	firstFile = "redis-node-127.0.0.1-14705-" + firstID + ".rdb"
)

// sample is a backup folder's files by name.
type sample map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// released is a backup by the last release that wrote no manifest.
func released(t *testing.T) sample {
	t.Helper()
	paths, err := filepath.Glob("testdata/released/*")
	must(t, err)
	s := sample{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		s[filepath.Base(path)] = string(content)
	}
	return s
}

func withManifest(t *testing.T) sample {
	t.Helper()
	s, manifest := released(t), Manifest{Format: ManifestFormat}
	var members []Member
	must(t, json.Unmarshal([]byte(s[LayoutFile]), &members))
	for _, m := range members {
		if name := m.fileNames()[0]; m.Replicate == nil {
			manifest.Shards = append(manifest.Shards, Shard{
				Node: m.Name, File: name, Slots: slot.Span(m.Slots[0][0], m.Slots[0][1]),
				Bytes: int64(len(s[name])), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(s[name]))),
			})
		}
	}
	encoded, err := json.MarshalIndent(manifest, "", " ")
	must(t, err)
	s[ManifestFile] = string(encoded)
	return s
}

func (s sample) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range s {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// opened is each file's name, slots and checksum, in order.
func opened(t *testing.T, paths ...string) (lines []string) {
	t.Helper()
	files, err := Open(paths)
	must(t, err)
	for _, f := range files {
		lines = append(lines, fmt.Sprint(f.Slots, " ", filepath.Base(f.Path), " ", f.Size, " ", f.SHA256))
	}
	return slices.Sorted(slices.Values(lines))
}

func TestWholeFoldersOpen(t *testing.T) {
	strays := released(t)
	strays["redis-node-10.0.0.9-6379-"+firstID+".rdb"] = "from a former address"
	strays["redis-node-10.0.0.9-6379-"+strings.Repeat("a", 40)+".rdb"] = "from a former primary"
	first := "0-5460 " + firstFile + " 195 "
	for want, samples := range map[string][]sample{
		first: {released(t), strays},
		fmt.Sprintf("%s%x", first, sha256.Sum256([]byte(strays[firstFile]))): {withManifest(t)},
	} {
		for _, s := range samples {
			if got := opened(t, s.write(t)); len(got) != 3 || got[0] != want {
				t.Errorf("got %q, want three files, starting with %q", got, want)
			}
		}
	}
	if got := opened(t, filepath.Join("testdata/released", firstFile)); !slices.Equal(got, []string{"0-16383 " + firstFile + " 195 "}) {
		t.Errorf("a lone file: got %q", got)
	}
}

func TestFolderOfTheServersOwnClientOpens(t *testing.T) {
	shares := []slot.Set{slot.Of(7), slot.Span(0, 99).Minus(slot.Of(7)), slot.Span(100, slot.Count-1)}
	c, dir := testbed.Form(t, testbed.Shape{Slots: shares}), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), c.Servers[0].Build.CLI(), "--cluster", "backup", c.Addr(), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	files, err := Open([]string{dir})
	must(t, err)
	for i, share := range shares {
		if !slices.ContainsFunc(files, func(f File) bool { return f.Slots.Equal(share) && strings.Contains(f.Path, c.Servers[i].ID()) }) {
			t.Errorf("no file for %s in %v", share, files)
		}
	}
}

func TestFaultyFoldersAreRefused(t *testing.T) {
	without := func(name string) func(sample) { return func(s sample) { delete(s, name) } }
	edit := func(name, from, to string) func(sample) {
		return func(s sample) { s[name] = strings.Replace(s[name], from, to, 1) }
	}
	const lastOfFirst = " 5460\n"
	for _, c := range []struct {
		want  string
		start func(*testing.T) sample
		spoil func(sample)
	}{
		{"0-5460, is missing", released, without(firstFile)},
		{"0-5460, is missing", withManifest, without(firstFile)},
		{"unfinished", withManifest, without(LayoutFile)},
		{"no shard in it has slots 5451-5460", released, edit(LayoutFile, lastOfFirst, "5450")},
		{"two shards claim slot 5461", released, edit(LayoutFile, lastOfFirst, "5461")},
		{"bad slot range", released, edit(LayoutFile, "16383", "16384")},
		{"bad node id", released, edit(LayoutFile, `"name": "`+firstID, `"name": "x`)},
		{"slot was open", released, edit(LayoutFile, `"flags"`, `"migrating": {"5": "x"}, "flags"`)},
		{"nodes.json is damaged", released, edit(LayoutFile, "{", "")},
		{"several files", released, func(s sample) {
			delete(s, firstFile)
			s["a-"+firstID+".rdb"], s["b-"+firstID+".rdb"] = "", ""
		}},
		{"disagree about node " + firstID, withManifest, edit(ManifestFile, "0-5460", "0-5459")},
		{"disagree about node " + firstID, withManifest, edit(ManifestFile, firstID, strings.Repeat("a", 40))},
		{"has 194 bytes, and manifest.json says 195", withManifest, edit(firstFile, "R", "")},
		{"no valid SHA-256", withManifest, edit(ManifestFile, `"sha256": "`, `"sha256": "00`)},
		{"not an RDB file in the directory", withManifest, edit(ManifestFile, firstFile, "../"+firstFile)},
		{"has format 2", withManifest, edit(ManifestFile, `"format": 1`, `"format": 2`)},
		{"manifest.json is damaged", withManifest, edit(ManifestFile, "{", "")},
	} {
		s := c.start(t)
		c.spoil(s)
		files, err := Open([]string{s.write(t)})
		if err == nil || files != nil || failure.KindOf(err) != failure.Usage || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want a usage error with %q, got %v", c.want, err)
		}
	}
}

func TestJSONSavedOnWindowsReadsTheSame(t *testing.T) {
	want := opened(t, withManifest(t).write(t))
	for _, e := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		s := withManifest(t)
		for _, name := range []string{LayoutFile, ManifestFile} {
			var err error
			s[name], err = e.NewEncoder().String(strings.ReplaceAll(s[name], "\n", "\r\n"))
			must(t, err)
		}
		if got := opened(t, s.write(t)); !slices.Equal(got, want) {
			t.Errorf("%v: got %q, want %q", e, got, want)
		}
	}
}

func TestNamedListsOnlyABackupsOwnFiles(t *testing.T) {
	old, edited := released(t), withManifest(t)
	old["mine.rdb"] = ""
	if got := Named(old.write(t)); !slices.Contains(got, firstFile) || slices.Contains(got, "mine.rdb") {
		t.Errorf("without a manifest: got %q", got)
	}
	delete(edited, LayoutFile)
	edited[ManifestFile] = strings.Replace(edited[ManifestFile], firstFile, "../outside.rdb", 1)
	if got := Named(edited.write(t)); len(got) != 2 || slices.Contains(got, "../outside.rdb") {
		t.Errorf("with a path in the manifest: got %q", got)
	}
}
