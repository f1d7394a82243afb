package apply

import (
	"context"
	"strings"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
)

// Operation runs what is left of the plan that was read from path.
func Operation(saved plan.Saved, path string) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		p, err := s.Prepare(ctx, func(snap *topology.Snapshot, _ slot.Set) (plan.Plan, error) { return Plan(saved, snap) })
		rest := s.Again("apply")
		rest.Command.Lead = []string{path}
		return operation.Of(&operation.Moves{Plan: p, Rest: func(migrate.Result) advice.Advice { return rest }}), err
	}
}

// Addresses is where to look for the plan's cluster, joined by commas.
func Addresses(saved plan.Saved) string {
	var addrs []string
	for _, n := range saved.Nodes {
		if n.Addr.Known() && n.After > 0 { // an emptied node may have left the cluster
			addrs = append(addrs, n.Addr.String())
		}
	}
	return strings.Join(addrs, ",")
}
