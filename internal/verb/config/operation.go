package config

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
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

// memoryRisks is an error if any of the nodes would evict keys, or if that cannot be told.
func memoryRisks(ctx context.Context, s *operation.Session, readings []Reading, name topology.Setting, value string) ([]advice.Risk, error) {
	if !governsEviction(name) {
		return nil, nil
	}
	type verdict struct {
		full bool
		err  error
	}
	var full []*topology.Node
	for i, v := range wait.All(readings, func(r Reading) (v verdict) {
		vitals, err := s.Cluster.At(r.Node.Dial, r.Node.Hostname).Vitals(ctx)
		if err != nil {
			return verdict{err: failure.Refused.Errorf("cannot tell whether keys would be evicted: %w", err).Next("allow this user INFO")}
		}
		v.full, v.err = judgeMemory(r, vitals, name, value)
		return v
	}) {
		if v.err != nil {
			return nil, v.err
		}
		if v.full {
			full = append(full, readings[i].Node)
		}
	}
	if len(full) == 0 {
		return nil, nil
	}
	return []advice.Risk{advice.Risk(fmt.Sprintf("%s would be at maxmemory, and refuse writes", text.List(full)))}, nil
}
