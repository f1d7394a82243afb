package config

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/system/wait"
)

// Set is the operation that gives every node one value. The name is in lower case.
func Set(name topology.Setting, value string) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		report, readings, err := read(ctx, s, "*", string(name)) // a hidden setting answers only to its name
		if err != nil {
			return nil, err
		}
		if len(report.Unread) > 0 {
			return nil, failure.Refused.Wrap(report.Gaps())
		}
		update, err := plan(readings, name, value)
		if err != nil {
			return nil, err
		}
		risks, err := memoryRisks(ctx, s, readings, name, value)
		if err != nil {
			return nil, failure.Refused.Wrap(err)
		}
		return &operation.Change{Actions: []operation.Action{update}, Risks: append(risks, passwordRisks(readings, name, value)...)}, nil
	}
}

// memoryRisks is an error if a node that is no cache would evict keys, or if that cannot be told.
func memoryRisks(ctx context.Context, s *operation.Session, readings []Reading, name topology.Setting, value string) (risks []advice.Risk, err error) {
	if !governsEviction(name) {
		return nil, nil
	}
	type answer struct {
		vitals topology.Vitals
		err    error
	}
	answers := wait.All(readings, func(r Reading) (a answer) {
		a.vitals, a.err = s.Cluster.At(r.Node.Dial, r.Node.Hostname).Vitals(ctx)
		return a
	})
	var full []*topology.Node
	var eviction guard.Eviction
	for i, a := range answers {
		if a.err != nil {
			return nil, failure.Refused.Errorf("cannot tell whether keys would be evicted: %w", a.err).Next("allow this user INFO")
		}
		a.vitals.Memory.IsCache = s.Cluster.Caches == topology.AllCaches // the value may be what makes it one
		isFull, err := judgeMemory(readings[i], a.vitals, name, value)
		if err != nil {
			return nil, err
		}
		if isFull {
			full = append(full, readings[i].Node)
		}
		addEviction(&eviction, readings[i], a.vitals, name, value)
	}
	if len(full) > 0 {
		risks = append(risks, advice.Risk(fmt.Sprintf("%s would be at maxmemory, and refuse writes", text.List(full))))
	}
	if note := eviction.Note(); note != "" && s.Cluster.Caches == topology.AllCaches {
		risks = append(risks, advice.Risk(note))
	}
	return risks, nil
}
