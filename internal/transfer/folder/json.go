package folder

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ctl/ctl/internal/model/text"
)

const maxJSONBytes = 16 << 20

func readJSON[T any](dir, name string) (content T, err error) {
	path := filepath.Join(dir, name)
	if _, err := sizeOf(path); err != nil {
		return content, err
	}
	f, err := os.Open(path)
	if err != nil {
		return content, err
	}
	defer func() { _ = f.Close() }() // it was only read
	document, err := text.Read(f, maxJSONBytes)
	if err != nil {
		return content, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if err := json.Unmarshal([]byte(document), &content); err != nil {
		return content, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return content, nil
}

// sizeOf refuses a pipe or a device, which has no size and cannot be read twice.
func sizeOf(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	return info.Size(), nil
}
