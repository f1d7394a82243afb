package failover

import (
	"context"

	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// Promotion is failovers, one after another.
type Promotion struct {
	operation.Steps
	Name       string // of the node, or of the place that is evacuated
	Evacuation bool
}

// Operation promotes the named node or, if place is given, moves every primary away from there.
func Operation(names []string, place string) operation.Once {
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
			p.List, err = Promote(snap, p.Name)
		}
		return operation.Of(p), err
	}
}
