package migrate

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/topology"
)

type rescuedKey struct {
	name string
	node.Value
}

// rescue writes values that are about to be dropped as RESTORE commands for redis-cli --pipe.
// Each node has its own file, so that two losing copies of a key do not collide on replay.
type rescue struct {
	dir    string
	events Events

	mu    sync.Mutex
	files []*rescueFile
}

type rescueFile struct {
	*os.File
	node topology.NodeID
	db   topology.DB
	keys int
}

// save returns once the values are on disk.
func (r *rescue) save(n *topology.Node, db topology.DB, keys []rescuedKey) error {
	if len(keys) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f, err := r.fileFor(n)
	if err == nil {
		err = f.write(db, keys)
	}
	if err != nil {
		return failure.Incomplete.Errorf("cannot save the losing copy of a duplicate key, so it was kept: %w", err).
			Next("give a writable directory with --rescue-dir")
	}
	return nil
}

func (r *rescue) fileFor(n *topology.Node) (*rescueFile, error) {
	for _, f := range r.files {
		if f.node == n.ID {
			return f, nil
		}
	}
	// CreateTemp makes the file private and never reuses a name.
	file, err := os.CreateTemp(r.dir, fmt.Sprintf("ctl-rescued-%s-%s-*.resp", time.Now().UTC().Format("20060102T150405Z"), n.ID.Short()))
	if err != nil {
		return nil, err
	}
	r.events.Notice(fmt.Sprintf("saving the values that %s loses to %s", n, file.Name()))
	r.files = append(r.files, &rescueFile{File: file, node: n.ID})
	return r.files[len(r.files)-1], nil
}

func (f *rescueFile) write(db topology.DB, keys []rescuedKey) error {
	w := bufio.NewWriter(f)
	command := func(args ...string) { _, _ = w.Write(node.EncodeCommand(args...)) } // Flush reports any error
	if db != f.db {
		command("SELECT", strconv.Itoa(int(db)))
	}
	for _, k := range keys {
		command("RESTORE", k.name, strconv.FormatInt(k.TTL.Milliseconds(), 10), k.Payload)
	}
	f.db, f.keys = db, f.keys+len(keys)
	return errors.Join(w.Flush(), f.Sync())
}

func (r *rescue) close() []Rescued {
	r.mu.Lock()
	defer r.mu.Unlock()
	var rescued []Rescued
	for _, f := range r.files {
		_ = f.Close() // every write was synced
		rescued = append(rescued, Rescued{f.Name(), f.keys})
	}
	return rescued
}
