package backup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/transfer/folder"
)

// Each sync is a point at which a crash can leave the folder, and at which the disk can fail.
func TestPublishNeverShowsALayoutBesideAMix(t *testing.T) {
	const earlier = `{"format":1,"shards":[{"file":"a.rdb"},{"file":"former.rdb"}]}`
	states := []string{
		"a.rdb former.rdb manifest.json other.rdb",
		"a.rdb* former.rdb manifest.json* other.rdb",
		"a.rdb* former.rdb manifest.json* nodes.json* other.rdb",
		"a.rdb* manifest.json* nodes.json* other.rdb",
	}
	for failAt := range len(states) + 1 {
		dir, staged := t.TempDir(), staging(t.TempDir())
		var err error
		for _, name := range []string{"a.rdb", folder.ManifestFile, folder.LayoutFile} {
			err = errors.Join(err, os.WriteFile(staged.path(name), []byte("*"), 0o600))
		}
		for _, name := range []string{"a.rdb", "former.rdb", "other.rdb", folder.ManifestFile, folder.LayoutFile} {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(earlier), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		var seen []string
		err = publish([]string{"a.rdb", folder.ManifestFile}, staged, dir, func(string) error {
			if seen = append(seen, listing(t, dir)); len(seen) > failAt {
				return errors.New("the disk failed")
			}
			return nil
		})
		want := states[:min(failAt+1, len(states))]
		if (err != nil) != (failAt < len(states)) || !slices.Equal(seen, want) || listing(t, dir) != want[len(want)-1] {
			t.Errorf("failing sync %d: got %q and %v, want %q", failAt, seen, err, want)
		}
	}
}

// listing marks the new backup's files with a star.
func listing(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, e := range entries {
		name := e.Name()
		if content, _ := os.ReadFile(filepath.Join(dir, name)); string(content) == "*" {
			name += "*"
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}
