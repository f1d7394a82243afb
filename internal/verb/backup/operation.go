package backup

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// Action saves the files in Dir.
type Action struct {
	Snapshot *topology.Snapshot
	Dir      string
	Files    []File
}

// Operation takes one backup.
func Operation(dir string) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, findings, err := s.Cluster.Diagnose(ctx, discover.Full)
		if err != nil {
			return nil, err
		}
		files, err := Plan(snap, findings)
		return operation.Of(&Action{snap, dir, files}), err
	}
}

// Effect is Reads.
func (*Action) Effect() operation.Effect { return operation.Reads }

// Matches is false, as nobody is asked about a backup.
func (*Action) Matches(operation.Action) bool { return false }

// Run fetches and verifies the files.
func (a *Action) Run(ctx context.Context, s *operation.Session) (bool, error) {
	var expected int64
	for _, n := range a.Snapshot.Owners() {
		expected += n.Memory.Data
	}
	s.Events.Waiting(errors.New("the primaries are taking their snapshots"))
	return false, save(ctx, s.Cluster, a.Snapshot, a.Files, a.Dir, func(done int64) {
		s.Events.Progress(event.Progress{Bytes: done, TotalBytes: max(expected, 1)})
	})
}
