// Package rescue keeps values that are about to be dropped, as RESTORE commands for redis-cli --pipe.
package rescue

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/disk"
)

// syncDir is replaced by tests.
var syncDir = disk.SyncDir

// Key is a key and the value to keep.
type Key struct {
	Name string
	node.Value
}

// File is a finished file of values.
type File struct {
	Path string `json:"file"`
	Keys int    `json:"keys"`
}

// Writer gives each node its own file, so that two losing copies of a key do not collide on replay.
type Writer struct {
	Dir    string
	Notice func(event.Notice)

	mu    sync.Mutex
	files []*openFile
}

type openFile struct {
	*os.File
	node topology.NodeID
	db   topology.DB
	keys int
}

// Save returns once the values are on disk.
func (w *Writer) Save(n *topology.Node, db topology.DB, keys []Key) error {
	if len(keys) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	f, err := w.fileFor(n)
	if err == nil {
		err = f.write(db, keys)
	}
	return explain(err)
}

// Open creates the node's file now, for a caller that must not fail half-way.
func (w *Writer) Open(n *topology.Node) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.fileFor(n)
	return explain(err)
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return failure.Incomplete.Errorf("cannot save a copy of a key to a file before deleting it, so it was not deleted: %w", err).
		Next("give a writable directory with --rescue-dir")
}

func (w *Writer) fileFor(n *topology.Node) (*openFile, error) {
	for _, f := range w.files {
		if f.node == n.ID {
			return f, nil
		}
	}
	// CreateTemp makes the file private and never reuses a name.
	file, err := os.CreateTemp(w.Dir, fmt.Sprintf("ctl-rescued-%s-%s-*.resp", time.Now().UTC().Format("20060102T150405Z"), n.ID.Short()))
	if err != nil {
		return nil, err
	}
	// The values are about to be dropped, so the file's name must outlast a crash too.
	if err := syncDir(filepath.Dir(file.Name())); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	w.Notice(event.ValuesRescued.Noticef("values that are deleted or overwritten on %s are first saved to %s", n, file.Name()))
	w.files = append(w.files, &openFile{File: file, node: n.ID})
	return w.files[len(w.files)-1], nil
}

func (f *openFile) write(db topology.DB, keys []Key) error {
	buffer := bufio.NewWriter(f)
	command := func(args ...string) { _, _ = buffer.Write(node.EncodeCommand(args...)) } // Flush reports any error
	if db != f.db {
		command("SELECT", strconv.Itoa(int(db)))
	}
	for _, k := range keys {
		expiry, absolute := k.TTL.RestoreArgs()
		args := []string{"RESTORE", k.Name, strconv.FormatInt(expiry, 10), k.Payload}
		if absolute {
			args = append(args, "ABSTTL")
		}
		command(args...)
	}
	f.db, f.keys = db, f.keys+len(keys)
	return errors.Join(buffer.Flush(), f.Sync())
}

// Close lists the files that were written.
func (w *Writer) Close() []File {
	w.mu.Lock()
	defer w.mu.Unlock()
	var rescued []File
	for _, f := range w.files {
		_ = f.Close() // every write was synced
		rescued = append(rescued, File{f.Name(), f.keys})
	}
	return rescued
}
