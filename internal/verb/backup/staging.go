package backup

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/ctl/ctl/internal/system/disk"
)

// staging is a folder inside the backup's, for files that are not yet known to make a whole backup.
type staging string

func stage(dir string) (staging, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return "", err
	}
	path, err := os.MkdirTemp(dir, ".incomplete-")
	return staging(path), err
}

func (s staging) path(name string) string { return filepath.Join(string(s), name+".partial") }

func (s staging) write(name string, fill func(*os.File) error) error {
	f, err := os.OpenFile(s.path(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Sync(), f.Close())
}

func asJSON[T any](content T) func(*os.File) error {
	return func(f *os.File) error {
		encoder := json.NewEncoder(f)
		encoder.SetIndent("", "  ")
		return encoder.Encode(content)
	}
}
