package folder

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxJSONBytes = 16 << 20

func readJSON[T any](dir, name string) (content T, err error) {
	path := filepath.Join(dir, name)
	size, err := sizeOf(path)
	if err != nil {
		return content, err
	}
	if size > maxJSONBytes {
		return content, fmt.Errorf("%s is over %d MiB", name, maxJSONBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err == nil { // tools on Windows add a byte order mark, or write UTF-16
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return content, err
	}
	if err := json.Unmarshal(text, &content); err != nil {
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
