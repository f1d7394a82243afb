package backup

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// publish puts the named files in place, then the layout, and then removes the earlier backup's
// other files. It syncs the folder after each step, so that a crash never leaves the layout beside
// the files of another backup.
func publish(names []string, from staging, dir string, syncDir func(string) error) error {
	stale := slices.DeleteFunc(folder.Named(dir), func(name string) bool { return slices.Contains(names, name) })
	if err := remove(dir, folder.LayoutFile); err != nil {
		return failure.Incomplete.Errorf("no backup was written: %w", err).Next("give another directory")
	}
	err := syncDir(dir)
	for _, step := range [][]string{names, {folder.LayoutFile}} {
		for _, name := range step {
			if err == nil {
				err = os.Rename(from.path(name), filepath.Join(dir, name))
			}
		}
		if err == nil {
			err = syncDir(dir)
		}
	}
	if err != nil {
		return failure.Incomplete.Errorf("the backup in %s is unfinished, and any earlier one there is no longer complete: %w", dir, err).
			Next("correct that, and run it again")
	}
	if err := errors.Join(remove(dir, stale...), syncDir(dir)); err != nil {
		return failure.Incomplete.Errorf("the backup is complete, but a file of the earlier one may remain: %w", err).Next("remove that file")
	}
	return nil
}

func remove(dir string, names ...string) (failed error) {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			failed = cmp.Or(failed, err)
		}
	}
	return failed
}
