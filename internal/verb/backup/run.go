package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/disk"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// save fetches every file under a temporary name, and renames them only when all are verified and
// no slot has moved.
func (a *Action) save(ctx context.Context, s *operation.Session) error {
	manifest := folder.Manifest{Format: folder.ManifestFormat, Time: time.Now().UTC().Truncate(time.Second), Shards: a.Shards}
	if err := a.awaitReplicas(ctx, s); err != nil {
		return failure.Refused.Errorf("cannot back up from replicas: %w", err).
			Next("give a longer --wait, or leave out --from-replicas to read the primaries")
	}
	staged, err := stage(a.Dir)
	if err != nil {
		return failure.Usage.Errorf("cannot write the backup: %w", err).Next("give a writable directory")
	}
	defer func() { _ = os.RemoveAll(string(staged)) }()

	err = a.fetchAll(ctx, s, staged)
	if err == nil {
		err = requireUnmoved(ctx, s.Cluster, a.Snapshot)
	}
	if err == nil {
		err = a.awaitReplicas(ctx, s) // one that has changed shards may have sent another's keys
	}
	if err == nil {
		err = cmp.Or(staged.write(folder.ManifestFile, asJSON(manifest)), staged.write(folder.LayoutFile, asJSON(layoutOf(a.Snapshot))))
	}
	if err != nil {
		return failure.Incomplete.Errorf("no backup was written: %w", err).Next("run it again once ctl check passes")
	}
	var names []string
	for _, shard := range a.Shards {
		names = append(names, shard.File)
	}
	return publish(append(names, folder.ManifestFile), staged, a.Dir, disk.SyncDir)
}

func (a *Action) fetchAll(ctx context.Context, s *operation.Session, staged staging) error {
	const forksAtOnce = 4
	var expected int64
	for _, n := range a.Snapshot.Owners() {
		expected += n.Memory.Data
	}
	var received atomic.Int64
	s.Events.Waiting(errors.New("the servers are taking their snapshots"))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(forksAtOnce)
	for i := range a.Shards {
		shard := &a.Shards[i]
		source, sum := a.Snapshot.Node(shard.ReadFrom), sha256.New()
		count := counter(func(n int64) {
			shard.Bytes += n
			s.Events.Progress(event.Progress{Bytes: received.Add(n), TotalBytes: max(expected, 1)})
		})
		group.Go(func() error {
			return staged.write(shard.File, func(f *os.File) error {
				if err := s.Cluster.To(source).CopyRDB(ctx, source.Server, io.MultiWriter(f, sum, count)); err != nil {
					return err
				}
				shard.SHA256 = hex.EncodeToString(sum.Sum(nil))
				if err := inspect(interruptible{ctx, f}, shard); err != nil {
					return fmt.Errorf("the snapshot of %s: %w", source, err)
				}
				return nil
			})
		})
	}
	return group.Wait()
}

// counter is a writer that hears only how much is written.
type counter func(bytes int64)

func (c counter) Write(p []byte) (int, error) {
	c(int64(len(p)))
	return len(p), nil
}

// interruptible lets a signal end the reading of a large file.
type interruptible struct {
	ctx  context.Context
	file io.ReaderAt
}

func (r interruptible) ReadAt(p []byte, offset int64) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.file.ReadAt(p, offset)
}

// requireUnmoved fails if a key could have left one shard before its snapshot, for another after
// its snapshot.
func requireUnmoved(ctx context.Context, c *discover.Cluster, before *topology.Snapshot) error {
	now, err := c.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	if old := continuity.FirstDisturbed(before, now); old != nil {
		return fmt.Errorf("the slots of %s moved, or it failed or restarted, while the backup ran", old)
	}
	return nil
}
