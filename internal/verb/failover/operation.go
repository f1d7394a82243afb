package failover

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

// Promotion is failovers, one after another.
type Promotion struct {
	operation.Steps
	Name       string // of the node, or of the place that is evacuated
	Evacuation bool
}

// Operation promotes the named replica, replaces the named primary or, if place is given, moves every primary away from there.
func Operation(names []string, place string) operation.Once {
	var shown topology.NodeID
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, err := s.Snapshot(ctx, discover.Full)
		if err != nil {
			return nil, err
		}
		p := &Promotion{Steps: operation.Steps{Snapshot: snap}, Name: place, Evacuation: place != ""}
		if p.Evacuation {
			p.List, err = Evacuate(snap, place)
		} else {
			p.Name = names[0]
			if p.List, err = Promote(snap, p.Name, shown); err == nil {
				shown = p.List[0].Node
			}
		}
		return &operation.Change{Actions: []operation.Action{p}, Risks: Risks(snap, p.List)}, err
	}
}

// Run does not advise a second run for one shard, which after a late failure would undo the first.
func (p *Promotion) Run(ctx context.Context, s *operation.Session) (bool, error) {
	changed, err := p.Steps.Run(ctx, s)
	if err == nil || p.Evacuation || errors.Is(err, admin.ErrTwoPrimaries) {
		return changed, err
	}
	return changed, failure.Incomplete.Errorf("%w", err).
		Next("read the logs of those nodes, and see whether %s is the primary now; if it is, another failover would swap the roles back",
			p.Snapshot.Name(p.List[0].Node)).Run("info")
}
