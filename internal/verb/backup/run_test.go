package backup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPublishSyncsTheFolderAroundTheLayout(t *testing.T) {
	dir, staging := t.TempDir(), t.TempDir()
	partial := func(name string) string { return filepath.Join(staging, name) }
	for _, path := range []string{partial("a.rdb"), partial(LayoutFile), filepath.Join(dir, LayoutFile)} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var synced []string
	err := publish([]File{{Name: "a.rdb"}}, dir, partial, func(dir string) error {
		entries, err := os.ReadDir(dir)
		var names []string
		for _, e := range entries {
			names = append(names, e.Name())
		}
		synced = append(synced, strings.Join(names, " "))
		return err
	})
	if want := []string{"", "a.rdb", "a.rdb nodes.json"}; err != nil || !slices.Equal(synced, want) {
		t.Fatalf("got %q and %v, want %q", synced, err, want)
	}
}
