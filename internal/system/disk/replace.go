package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// Replace gives a file new content, or fails and leaves the old content whole. It follows
// symbolic links. A device, a FIFO or an open descriptor is written in place.
func Replace(path string, content []byte, perm fs.FileMode) error {
	target, isDescriptor, err := follow(path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); isDescriptor || (err == nil && !info.Mode().IsRegular()) {
		return os.WriteFile(path, content, perm)
	}
	// Renaming would get round the file's own permissions.
	if f, err := os.OpenFile(target, os.O_WRONLY, 0); err == nil {
		_ = f.Close() // nothing was written
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := renameio.WriteFile(target, content, perm, renameio.WithTempDir(filepath.Dir(target))); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(target))
}

// follow finds the name that links lead to, which need not exist yet.
func follow(path string) (target string, isDescriptor bool, err error) {
	const mostLinks = 40
	for range mostLinks {
		dir, name := filepath.Split(path)
		if dir, err = filepath.EvalSymlinks(cmp.Or(dir, ".")); err != nil {
			return "", false, err
		}
		path = filepath.Join(dir, name)
		if dir == "/dev/fd" || strings.HasPrefix(dir, "/proc/") {
			return path, true, nil
		}
		next, notLink := os.Readlink(path)
		if notLink != nil {
			return path, false, nil //nolint:nilerr // writing reports any other trouble
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + string(filepath.Separator) + next // Join would resolve ".." without following links
		}
	}
	return "", false, &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
}
