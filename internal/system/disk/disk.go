// Package disk writes files and folders so that they outlast a failure or a crash.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// SyncDir makes the names in a folder durable, which syncing their files does not.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) {
		syscall.Sync() // a folder that may be written but not read cannot be synced alone
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	// Some network file systems have no such operation.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// MakeDir is os.MkdirAll, and syncs the parent of each folder that it makes.
func MakeDir(dir string, perm fs.FileMode) error {
	var parents []string
	for missing := filepath.Clean(dir); missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Stat(missing); err == nil {
			break
		}
		parents = append(parents, filepath.Dir(missing))
	}
	if err := os.MkdirAll(dir, perm); err != nil {
		return err
	}
	for _, parent := range parents {
		if err := SyncDir(parent); err != nil {
			return err
		}
	}
	return nil
}
