package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/disk"
)

// save fetches every file under a temporary name, and renames them only when all are verified and
// no slot has moved. progress hears the bytes received so far.
func save(ctx context.Context, c *discover.Cluster, snap *topology.Snapshot, files []File, dir string, progress func(int64)) error {
	staging, err := stage(dir)
	if err != nil {
		return failure.Usage.Errorf("cannot write the backup: %w", err).Next("give a writable directory")
	}
	defer func() { _ = os.RemoveAll(staging) }()
	partial := func(name string) string { return filepath.Join(staging, name+".partial") }

	const forksAtOnce = 4
	var received atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(forksAtOnce)
	for i := range files {
		group.Go(func() error {
			return writeSynced(partial(files[i].Name), func(w io.Writer) error {
				v := &verifier{onWrite: func(n int) { progress(received.Add(int64(n))) }}
				if err := c.To(snap.Node(files[i].Node)).CopyRDB(groupCtx, io.MultiWriter(w, v)); err != nil {
					return err
				}
				files[i].Bytes = v.size
				return v.check(files[i].Name)
			})
		})
	}
	err = group.Wait()
	if err == nil {
		err = requireUnmoved(ctx, c, snap)
	}
	if err == nil {
		err = writeSynced(partial(LayoutFile), func(w io.Writer) error { return writeLayout(w, snap) })
	}
	if err != nil {
		return failure.Incomplete.Errorf("no backup was written: %w", err).Next("run it again once ctl check passes")
	}
	return publish(files, dir, partial, disk.SyncDir)
}

// publish syncs the folder after each step, so that a crash never leaves the layout beside the
// files of another backup.
func publish(files []File, dir string, partial func(name string) string, syncDir func(string) error) error {
	if err := os.Remove(filepath.Join(dir, LayoutFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, step := range [][]File{files, {{Name: LayoutFile}}} {
		if err := syncDir(dir); err != nil {
			return err
		}
		for _, f := range step {
			if err := os.Rename(partial(f.Name), filepath.Join(dir, f.Name)); err != nil {
				return err
			}
		}
	}
	return syncDir(dir)
}

func stage(dir string) (string, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, ".incomplete-")
}

func writeSynced(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Sync(), f.Close())
}

// requireUnmoved fails if a key could have left one shard before its snapshot, for another after
// its snapshot. A slot that went and came back shows as a higher epoch.
func requireUnmoved(ctx context.Context, c *discover.Cluster, before *topology.Snapshot) error {
	now, err := c.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	for _, old := range before.Owners() {
		n := now.Node(old.ID)
		if n == nil || !n.Live() || !n.Slots.Equal(old.Slots) || n.Epoch != old.Epoch || !n.Marked().Empty() {
			return fmt.Errorf("the slots of %s moved, or it failed, while the backup ran", old)
		}
	}
	return nil
}
