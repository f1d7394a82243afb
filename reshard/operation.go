package reshard

import (
	"cmp"
	"context"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/operation"
)

// Operation moves the slots.
func (o Options) Operation() operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		p, err := s.Prepare(ctx, o.Plan)
		if err != nil {
			return nil, err
		}
		to, err := p.Snapshot.Resolve(o.To)
		return operation.Of(&operation.Moves{Plan: p, Rest: func(r migrate.Result) advice.Advice {
			what := []string{"--to", string(cmp.Or(r.Primaries[to.ID], to.ID)), "--range", cmp.Or(r.Left.Union(r.Open).String(), r.Done.String())}
			return advice.Run("reshard", append(what, s.Given.Except("to", "from", "slots", "range", "save-plan")...)...)
		}}), err
	}
}
