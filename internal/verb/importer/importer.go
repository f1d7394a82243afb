// Package importer is the verbs import and restore, which load keys into a cluster from other servers or from files.
package importer

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/transfer"
)

// Action is one import or restore.
type Action struct {
	Job    *transfer.Job
	Result *transfer.Result // nil until it has run
}

// Operation loads the source's keys.
func Operation(source transfer.Source, o transfer.Options) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		o.ReadOnly, o.Limits = s.Simulate, s.Moves
		s.Events.Waiting(fmt.Errorf("checking %s", source))
		job, err := transfer.Prepare(ctx, s.Cluster, source, o)
		if err != nil {
			return nil, err
		}
		change := operation.Of(&Action{Job: job})
		for _, risk := range job.Risks {
			change.Risks = append(change.Risks, advice.Risk(risk))
		}
		return change, nil
	}
}

// Effect is Writes.
func (*Action) Effect() operation.Effect { return operation.Writes }

// Matches allows for the source's keys to have changed, since all of them are asked for.
func (*Action) Matches(shown operation.Action) bool {
	_, ok := shown.(*Action)
	return ok
}

// Run loads the keys.
func (a *Action) Run(ctx context.Context, s *operation.Session) (bool, error) {
	result, err := a.Job.Run(ctx, s.Events)
	a.Result = &result
	return result.Changed || (a.Job.Options.Move && result.Present > 0), err
}
