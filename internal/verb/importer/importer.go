// Package importer is the verb import, which copies or moves the keys of another server into a cluster.
package importer

import (
	"context"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/transfer"
)

// Action is one import.
type Action struct {
	Job    *transfer.Job
	From   topology.Addr
	Shards int
	Result *transfer.Result // nil until it has run
}

// Operation imports from the source.
func Operation(source *node.Conn, o transfer.Options) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, findings, err := s.Cluster.Diagnose(ctx, discover.Full)
		if err != nil {
			return nil, err
		}
		o.ReadOnly = s.Simulate
		job, err := transfer.Prepare(ctx, source, s.Cluster.Pool, snap, findings, o)
		return operation.Of(&Action{Job: job, From: source.Addr(), Shards: len(snap.Owners())}), err
	}
}

// Effect is Writes.
func (*Action) Effect() operation.Effect { return operation.Writes }

// Matches allows for the source's keys to have changed, since all of them are asked for.
func (*Action) Matches(shown operation.Action) bool {
	_, ok := shown.(*Action)
	return ok
}

// Run imports the keys.
func (a *Action) Run(ctx context.Context, s *operation.Session) (bool, error) {
	result, err := a.Job.Run(ctx, func(done int64) {
		s.Events.Progress(event.Progress{Keys: done, TotalKeys: max(a.Job.Keys, 1)})
	}, s.Events.Waiting)
	a.Result = &result
	return result.Imported > 0 || result.Libraries || (err != nil && result.LeftKeys == 0), err
}
