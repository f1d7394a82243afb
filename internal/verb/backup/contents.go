package backup

import (
	"errors"
	"io"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// inspect verifies a shard's file, and notes its version and keys. A file from a server that is
// newer than ctl is still a backup, so it need only pass its checksum.
func inspect(file io.ReaderAt, shard *folder.Shard) error {
	err := countKeys(io.NewSectionReader(file, 0, shard.Bytes), shard)
	if errors.Is(err, rdb.ErrUnknown) {
		return rdb.Verify(io.NewSectionReader(file, 0, shard.Bytes), shard.Bytes)
	}
	return err
}

func countKeys(file io.Reader, shard *folder.Shard) error {
	r, err := rdb.NewReader(file, shard.Bytes)
	if err != nil {
		return err
	}
	r.SkipValues, shard.RDBVersion = true, r.Version
	var keys int64
	for {
		entry, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			shard.Keys = &keys
			return nil
		case err != nil:
			return err
		case shard.Slots.Has(slot.ForKey(entry.Key)):
			keys++
		}
	}
}
