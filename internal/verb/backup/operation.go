package backup

import (
	"context"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/transfer/folder"
)

// Options is what the operator asked for.
type Options struct {
	Dir          string
	FromReplicas bool
}

// Action saves a file for each shard in Dir. Run fills in what only the files can tell.
type Action struct {
	Snapshot *topology.Snapshot
	Dir      string
	Shards   []folder.Shard
}

// Operation takes one backup.
func Operation(o Options) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, findings, err := s.Cluster.Diagnose(ctx, discover.Full)
		if err != nil {
			return nil, err
		}
		shards, err := Plan(snap, findings, o.FromReplicas)
		return operation.Of(&Action{snap, o.Dir, shards}), err
	}
}

// Effect is Reads.
func (*Action) Effect() operation.Effect { return operation.Reads }

// Matches is false, as nobody is asked about a backup.
func (*Action) Matches(operation.Action) bool { return false }

// Run fetches and verifies the files.
func (a *Action) Run(ctx context.Context, s *operation.Session) (bool, error) {
	return false, a.save(ctx, s)
}
