package transfer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// survey is what one reading of a whole file found.
type survey struct {
	file     folder.File
	modified time.Time
	header   *rdb.Reader

	keys    topology.Keyspace
	bytes   [slot.Count]int64    // the memory that each slot's keys need
	big     []rdb.Entry          // without their values
	modules map[string]rdb.Entry // the smallest value of each module's type
}

// surveyOf reads a file to its end, and checks its checksums.
func surveyOf(ctx context.Context, file folder.File, clock topology.UnixMilli) (*survey, error) {
	s := &survey{file: file, keys: topology.Keyspace{}, modules: map[string]rdb.Entry{}}
	var err error
	s.header, err = s.read(ctx, toCheck, func(e rdb.Entry, x slot.Slot) error {
		if s.keys[e.DB]++; hasExpired(e, clock) {
			return nil
		}
		s.bytes[x] += guard.WithOverhead(1, keyOf(e).Bytes)
		if smallest, found := s.modules[e.Module]; e.Module != "" && (!found || e.Size < smallest.Size) {
			s.modules[e.Module] = e
		}
		if e.Payload = ""; e.Memory >= guard.LeastValueLimit {
			s.big = append(s.big, e)
		}
		return nil
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return s, err
	case errors.Is(err, rdb.ErrUnknown):
		return nil, failure.Refused.Errorf("%w", err).
			Next("if the file is not damaged, load it into a standalone server of its version, and use ctl import --from that server")
	}
	return nil, failure.Usage.Errorf("%w", err).Next("get an undamaged copy of that file")
}

// reading is why a file is read.
type reading int

const (
	toCheck reading = iota
	forNames
	withValues
)

// read visits the keys that count for the file's slots.
func (s *survey) read(ctx context.Context, why reading, visit func(rdb.Entry, slot.Slot) error) (*rdb.Reader, error) {
	withPath := func(err error) error { return fmt.Errorf("%s: %w", text.Escape(s.file.Path), err) }
	file, err := os.Open(s.file.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case why == toCheck:
		s.modified = info.ModTime()
	case !s.isCurrent(info):
		return nil, withPath(errors.New("the file has changed since it was checked"))
	}
	source, sum := io.Reader(file), sha256.New()
	checksSum := why == toCheck && s.file.SHA256 != ""
	if checksSum {
		source = io.TeeReader(file, sum)
	}
	reader, err := rdb.NewReader(source, s.file.Size)
	for err == nil && ctx.Err() == nil {
		reader.SkipValues = why != withValues
		var e rdb.Entry
		if e, err = reader.Next(); err != nil {
			break
		}
		if x := slot.ForKey(e.Key); s.file.Slots.Has(x) {
			if err := visit(e, x); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case err == nil:
		return nil, context.Cause(ctx)
	case !errors.Is(err, io.EOF):
		return nil, withPath(err)
	case checksSum && hex.EncodeToString(sum.Sum(nil)) != s.file.SHA256:
		return nil, withPath(fmt.Errorf("the file is not the one that %s describes", folder.ManifestFile))
	}
	return reader, nil
}

func (s *survey) isCurrent(info fs.FileInfo) bool {
	return info.Size() == s.file.Size && info.ModTime().Equal(s.modified)
}
